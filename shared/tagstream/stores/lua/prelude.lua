-- Stands before every script, below its first line. A script's KEYS begin with the shared ones, and go on with
-- those of each site that it concerns, in the order of `redis_keys.py`.

local FORMAT, SITES, POSITIONS = KEYS[1], KEYS[2], KEYS[3]
local PARTS = { 'head', 'ledger', 'feed', 'documents', 'tags', 'tables', 'centroid', 'records', 'order' }

local function site_keys(n)
  local keys = {}
  for i, part in ipairs(PARTS) do keys[part] = KEYS[3 + #PARTS * (n - 1) + i] end
  return keys
end

local function list_site_if_used(keys, site)
  redis.call(redis.call('EXISTS', keys.head, keys.documents, keys.tables) > 0 and 'SADD' or 'SREM', SITES, site)
end

-- Lua can unpack about 8,000 values at once. An even number keeps pairs together.
local AT_ONCE = 4000

local function call_with_all(command, key, values)
  for first = 1, #values, AT_ONCE do
    redis.call(command, key, unpack(values, first, math.min(first + AT_ONCE - 1, #values)))
  end
end

local function get_all(key, fields)
  local values = {}
  for first = 1, #fields, AT_ONCE do
    local some = redis.call('HMGET', key, unpack(fields, first, math.min(first + AT_ONCE - 1, #fields)))
    if first == 1 then
      values = some
    else
      for i = 1, #some do values[first + i - 1] = some[i] end
    end
  end
  return values
end

-- Each of `contents`, by key, has one byte before it; empty removes the record.
local function put_records(keys, site, name, contents)
  local records, order = keys.records .. name, keys.order .. name
  local kept, places, gone = {}, {}, {}
  for key, content in pairs(contents) do
    if content == '' then
      gone[#gone + 1] = key
    else
      local n = #kept
      kept[n + 1], kept[n + 2] = key, content:sub(2)
      places[n + 1], places[n + 2] = '0', key -- at equal scores, a sorted set is in the order of its members
    end
  end
  call_with_all('HSET', records, kept)
  call_with_all('ZADD', order, places)
  call_with_all('HDEL', records, gone)
  call_with_all('ZREM', order, gone)
  redis.call(redis.call('EXISTS', records) == 1 and 'SADD' or 'SREM', keys.tables, name)
  list_site_if_used(keys, site)
end

-- ARGV[1] is the caller's format version. Another release may have upgraded the state since the caller opened it.
local format = tonumber(redis.call('GET', FORMAT) or ARGV[1])
if format > tonumber(ARGV[1]) then
  return redis.error_reply('NEWERFORMAT ' .. format)
end
