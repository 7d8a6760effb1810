#!lua flags=no-cluster
-- Write records, entries and their sums, if all that the caller read is unchanged. Returns 0, or the number of the
-- check that failed.
--
-- Redis never rolls a script back, so every check comes before the first write. The line above makes a Redis that
-- is out of memory refuse the script before it starts; once started, none of its writes is refused for memory.
--
-- ARGV[2] is the plan, as JSON: `checks` and `writes`, each with a `hash` and some of its `keys`. A write to a ledger
-- also has `sums` and `replaced`, the places of the keys that replace a learned entry. One to a table that can be
-- scanned has `table`. Contents are binary, so they follow the plan: one for each key in the same order, and after a
-- write's own, the records of its `replaced`. Each has one byte before it; empty is no record.

local plan, argument = cjson.decode(ARGV[2]), 2

for n, check in ipairs(plan.checks) do
  for i, stored in ipairs(get_all(check.hash, check.keys)) do
    if (stored and '=' .. stored or '') ~= ARGV[argument + i] then
      return n
    end
  end
  argument = argument + #check.keys
end

for n, write in ipairs(plan.writes) do
  local keys = site_keys(n)
  local types = {
    [write.hash] = 'hash', [keys.head] = 'hash', [keys.feed] = 'zset', [keys.writes] = 'list', [keys.tags] = 'set',
    [keys.replaced] = 'zset',
  }
  if write.table then types = { [write.hash] = 'hash', [keys.order .. write.table] = 'zset', [keys.tables] = 'set' } end
  for _, row in ipairs(write.sums or {}) do types[keys.centroid .. row[1]] = 'hash' end
  for key, wanted in pairs(types) do
    local found = redis.call('TYPE', key).ok
    if found ~= wanted and found ~= 'none' then return redis.error_reply('WRONGTYPE owner=' .. write.owner) end
  end
end

-- One read and one write for a whole centroid cost less than an HINCRBY for each term, in the log too.
local function add_to_centroid(keys, tag, terms, changes)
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

-- A replaced entry is kept under the sequence number of its successor, with its own number before it.
local function keep_replaced(keys, write, before)
  local members = {}
  for i, place in ipairs(write.replaced) do
    members[2 * i - 1] = before + place
    members[2 * i] = (redis.call('ZSCORE', keys.feed, write.keys[place]) or 0) .. ' ' .. ARGV[argument + i]:sub(2)
  end
  argument = argument + #write.replaced
  redis.call('HSETNX', keys.head, 'complete_after', before)
  trim_replaced(keys, before - plan.history_kept)
  call_with_all('ZADD', keys.replaced, members)
end

local function update_feed_and_sums(keys, write)
  local previous = redis.call('HGET', keys.head, 'lineage')
  if previous then
    redis.call('LPUSH', keys.writes, previous)
    redis.call('LTRIM', keys.writes, 0, plan.history_kept - 1)
  end
  redis.call('HSET', keys.head, 'lineage', plan.lineage)
  local before, members = redis.call('HINCRBY', keys.head, 'sequence', #write.keys) - #write.keys, {}
  for i, post in ipairs(write.keys) do
    members[2 * i - 1], members[2 * i] = before + i, post
  end
  keep_replaced(keys, write, before)
  call_with_all('ZADD', keys.feed, members)
  for _, row in ipairs(write.sums) do add_to_centroid(keys, unpack(row)) end
end

local function update_key_order(keys, write, kept, gone)
  local members = {}
  for i = 1, #kept, 2 do
    members[i], members[i + 1] = '0', kept[i] -- at equal scores, a sorted set is in the order of its members
  end
  call_with_all('ZADD', keys.order .. write.table, members)
  call_with_all('ZREM', keys.order .. write.table, gone)
  redis.call(redis.call('EXISTS', write.hash) == 1 and 'SADD' or 'SREM', keys.tables, write.table)
end

leave_notice(plan.notice, plan.notices_kept)
redis.call('SET', FORMAT, ARGV[1])
for n, write in ipairs(plan.writes) do
  local keys, kept, gone = site_keys(n), {}, {}
  for i, key in ipairs(write.keys) do
    local content, size = ARGV[argument + i], #kept
    if content == '' then
      gone[#gone + 1] = key
    else
      kept[size + 1], kept[size + 2] = key, content:sub(2)
    end
  end
  argument = argument + #write.keys
  call_with_all('HSET', write.hash, kept)
  call_with_all('HDEL', write.hash, gone)
  if write.sums then update_feed_and_sums(keys, write) end
  if write.table then update_key_order(keys, write, kept, gone) end
  list_site_if_used(keys, write.owner)
end
return 0
