#!lua flags=no-cluster
-- Remove a site.
--
-- ARGV: format, site.

local keys = site_keys(1)
for _, tag in ipairs(redis.call('SMEMBERS', keys.tags)) do
  redis.call('UNLINK', keys.centroid .. tag)
end
for _, name in ipairs(redis.call('SMEMBERS', keys.tables)) do
  redis.call('UNLINK', keys.records .. name, keys.order .. name)
end
redis.call('UNLINK', keys.head, keys.ledger, keys.feed, keys.documents, keys.tags, keys.tables)
redis.call('SREM', SITES, ARGV[2])
