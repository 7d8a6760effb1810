#!lua flags=no-writes,no-cluster
-- How many posts and tags a site has. The empty name stands for any tag or any term, and is itself no tag.

local keys = site_keys(1)
return { tonumber(redis.call('HGET', keys.centroid, '') or 0), math.max(redis.call('SCARD', keys.tags) - 1, 0) }
