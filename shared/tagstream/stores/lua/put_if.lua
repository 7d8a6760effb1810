#!lua flags=no-cluster
-- Write records of several sites and tables, and a reader's positions, if all that the caller read still stands.
--
-- ARGV[2] is the plan, as JSON. Contents are binary, so they follow it: for each table, what the caller found for each
-- key in `read`, then the content for each key in `written`. Each has one byte before it; empty is no record.

local plan = cjson.decode(ARGV[2])
local positions = POSITIONS .. ':' .. plan.reader

for _, move in ipairs(plan.advance) do
  local stored = redis.call('HGET', positions, move.partition) or 'None'
  if stored ~= move.expected then
    return { 'moved', move.partition, stored }
  end
end

local argument = 2
for n, part in ipairs(plan.tables) do
  for i, stored in ipairs(get_all(site_keys(n).records .. part.name, part.read)) do
    if (stored and '=' .. stored or '') ~= ARGV[argument + i] then
      return { 'raced' }
    end
  end
  part.contents_after = argument + #part.read
  argument = part.contents_after + #part.written
end

redis.call('SETNX', FORMAT, ARGV[1])
for n, part in ipairs(plan.tables) do
  local contents = {}
  for i, key in ipairs(part.written) do contents[key] = ARGV[part.contents_after + i] end
  put_records(site_keys(n), part.site, part.name, contents)
end
for _, move in ipairs(plan.advance) do
  redis.call('HSET', positions, move.partition, move.new)
end
return { 'written' }
