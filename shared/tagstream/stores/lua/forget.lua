#!lua flags=no-cluster
-- Remove what is kept of a model's replaced entries, and count an erasure.
--
-- ARGV: format, the last sequence number to remove, the notice, how many notices to keep.

local keys = site_keys(1)
if redis.call('EXISTS', keys.head) == 1 then
  leave_notice(ARGV[3], ARGV[4])
  redis.call('SET', FORMAT, ARGV[1])
  trim_replaced(keys, ARGV[2])
  redis.call('HINCRBY', keys.head, 'erasures', 1)
end
