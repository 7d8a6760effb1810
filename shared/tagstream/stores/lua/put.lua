#!lua flags=no-cluster
-- Replace each record that is still the one expected, and return the keys of the others.
--
-- ARGV: format, site, table, then each record's key, old and new. Each content has one byte before it; empty is no
-- record, and an old content of '*' is whatever is there.

local keys, site, name = site_keys(1), ARGV[2], ARGV[3]
local records, order = keys.records .. name, keys.order .. name

local kept, places, gone, refused = {}, {}, {}, {}
for i = 4, #ARGV, 3 do
  local key, old, new = unpack(ARGV, i, i + 2)
  local stored = old ~= '*' and redis.call('HGET', records, key)
  if old ~= '*' and old ~= (stored and '=' .. stored or '') then
    refused[#refused + 1] = key
  elseif new == '' then
    gone[#gone + 1] = key
  else
    local n = #kept
    kept[n + 1], kept[n + 2] = key, new:sub(2)
    places[n + 1], places[n + 2] = '0', key -- at equal scores, a sorted set is in the order of its members
  end
end

redis.call('SETNX', FORMAT, ARGV[1])
call_with_all('HSET', records, kept)
call_with_all('ZADD', order, places)
call_with_all('HDEL', records, gone)
call_with_all('ZREM', order, gone)
redis.call(redis.call('EXISTS', records) == 1 and 'SADD' or 'SREM', keys.tables, name)
list_site_if_used(keys, site)
return refused
