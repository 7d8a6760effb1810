#!lua flags=allow-oom,no-cluster
-- Remove a site. That frees memory, so it runs on a Redis that has none left.
--
-- ARGV: format, site.

local keys = site_keys(1)
for _, tag in ipairs(redis.call('SMEMBERS', keys.tags)) do
  redis.call('UNLINK', keys.centroid .. tag)
end
redis.call('UNLINK', keys.head, keys.ledger, keys.feed, keys.documents, keys.tags)
redis.call('SREM', SITES, ARGV[2])
