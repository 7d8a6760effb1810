#!lua flags=no-cluster
-- Replace a document if it is still the one expected.
--
-- ARGV: format, site, the document's name, old, new. Each content has one byte before it; empty is no document.

local keys, site, name, old, new = site_keys(1), unpack(ARGV, 2)
local stored = redis.call('HGET', keys.documents, name)
if (stored and '=' .. stored or '') ~= old then
  return 0
end

redis.call('SETNX', FORMAT, ARGV[1])
if new == '' then
  redis.call('HDEL', keys.documents, name)
else
  redis.call('HSET', keys.documents, name, new:sub(2))
end
list_site_if_used(keys, site)
return 1
