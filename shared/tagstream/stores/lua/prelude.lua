-- Stands before every script, below its first line. A script's KEYS begin with the shared ones, and go on with
-- those of each site that it concerns, in the order of `SiteKeys`.

local FORMAT, SITES, NOTICES = KEYS[1], KEYS[2], KEYS[3]
local PARTS = {
  'head', 'ledger', 'feed', 'writes', 'replaced', 'documents', 'tags', 'tables', 'centroid', 'records', 'order',
}

local function site_keys(n)
  local keys = {}
  for i, part in ipairs(PARTS) do keys[part] = KEYS[3 + #PARTS * (n - 1) + i] end
  return keys
end

local function list_site_if_used(keys, site)
  redis.call(redis.call('EXISTS', keys.head, keys.documents, keys.tables) > 0 and 'SADD' or 'SREM', SITES, site)
end

-- A stream, since a restricted user has no channels, and a message on one is lost to a reader that is not connected.
local function leave_notice(notice, kept)
  if notice ~= '' then redis.call('XADD', NOTICES, 'MAXLEN', '~', kept, '*', 'notice', notice) end
end

-- Removes the replaced entries up to a sequence number. `complete_after` says from where on none is missing.
local function trim_replaced(keys, through)
  local last = redis.call('ZRANGE', keys.replaced, through, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, 1, 'WITHSCORES')[2]
  if last then
    redis.call('ZREMRANGEBYSCORE', keys.replaced, '-inf', last)
    redis.call('HSET', keys.head, 'complete_after', last)
  end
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

-- ARGV[1] is the caller's format version. Another release may have upgraded the state since the caller opened it.
local format = tonumber(redis.call('GET', FORMAT) or ARGV[1])
if format > tonumber(ARGV[1]) then
  return redis.error_reply('NEWERFORMAT ' .. format)
end
