#!lua flags=no-cluster
-- Write several sites' entries, their sums and the learner's positions, if all that the caller read still stands.
--
-- Redis never rolls a script back, so every check comes before the first write. The line above makes a Redis that
-- is out of memory refuse the script before it starts; once started, none of its writes is refused for memory.
--
-- ARGV[2] is the plan, as JSON. Entries are binary, so they follow it: for each site, what the caller found for
-- each post in `read` (empty for nothing), then the entry for each post in `written`.

local plan = cjson.decode(ARGV[2])

for _, move in ipairs(plan.advance) do
  local stored = redis.call('HGET', POSITIONS, move.partition) or 'None'
  if stored ~= move.expected then
    return { 'moved', move.partition, stored }
  end
end

local argument = 2
for n, site in ipairs(plan.sites) do
  for i, stored in ipairs(get_all(site_keys(n).ledger, site.read)) do
    if (stored or '') ~= ARGV[argument + i] then
      return { 'raced' }
    end
  end
  site.entries_after = argument + #site.read
  argument = site.entries_after + #site.written
end

local function append(keys, site)
  redis.call('SADD', SITES, site.name)
  redis.call('HSETNX', keys.head, 'lineage', plan.lineage)
  local before = redis.call('HINCRBY', keys.head, 'sequence', #site.written) - #site.written
  local entries, places = {}, {}
  for i, post in ipairs(site.written) do
    entries[2 * i - 1], entries[2 * i] = post, ARGV[site.entries_after + i]
    places[2 * i - 1], places[2 * i] = before + i, post
  end
  call_with_all('HSET', keys.ledger, entries)
  call_with_all('ZADD', keys.feed, places)
end

-- One read and one write for a whole centroid cost less than an HINCRBY for each term, in the log too.
local function add(keys, tag, terms, changes)
  local centroid = keys.centroid .. tag
  local counts, kept, n, gone = get_all(centroid, terms), {}, 0, {}
  for i = 1, #terms do
    local count = (counts[i] or 0) + changes[i]
    if count == 0 then
      gone[#gone + 1] = terms[i]
    else
      kept[n + 1], kept[n + 2], n = terms[i], count, n + 2
    end
  end
  call_with_all('HSET', centroid, kept)
  call_with_all('HDEL', centroid, gone)
  redis.call((n > 0 or redis.call('EXISTS', centroid) == 1) and 'SADD' or 'SREM', keys.tags, tag)
end

redis.call('SETNX', FORMAT, ARGV[1])
for n, site in ipairs(plan.sites) do
  if #site.written > 0 then
    local keys = site_keys(n)
    append(keys, site)
    for _, row in ipairs(site.sums) do add(keys, unpack(row)) end
  end
end
for _, move in ipairs(plan.advance) do
  redis.call('HSET', POSITIONS, move.partition, move.new)
end
return { 'written' }
