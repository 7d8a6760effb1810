#!lua flags=no-writes,no-cluster
-- The keys of a table's next records, and their contents.
--
-- ARGV: format, table, the key to start after, the most records to return.

local keys, name, after, limit = site_keys(1), unpack(ARGV, 2)
local found = redis.call('ZRANGE', keys.order .. name, '(' .. after, '+', 'BYLEX', 'LIMIT', 0, limit)
return { found, get_all(keys.records .. name, found) }
