#!lua flags=no-cluster
-- Remove a model's ledger and sums.
--
-- ARGV: format, model, the notice, how many notices to keep.

local keys = site_keys(1)
leave_notice(ARGV[3], ARGV[4])
redis.call('SET', FORMAT, ARGV[1])
for _, tag in ipairs(redis.call('SMEMBERS', keys.tags)) do
  redis.call('UNLINK', keys.centroid .. tag)
end
redis.call('UNLINK', keys.head, keys.ledger, keys.feed, keys.writes, keys.replaced, keys.tags)
list_site_if_used(keys, ARGV[2])
