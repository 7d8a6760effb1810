#!lua flags=no-writes,no-cluster
-- The entries after a cursor. If they reach the end of the feed, also the centroids of the first few tags named,
-- as those entries leave them.
--
-- ARGV: format, the cursor's lineage and sequence, the most entries to return, tags...

local ENOUGH_COUNTS = 20000 -- other clients wait while a script runs

local keys = site_keys(1)
local lineage, head = unpack(redis.call('HMGET', keys.head, 'lineage', 'sequence'))
lineage, head = lineage or '', tonumber(head or 0)

-- Lost sequence numbers are given out again, but each write has a random name. If the last write that the reader
-- knows of is still here, so is all that it has read.
local intact = lineage == ARGV[2] or (lineage ~= '' and redis.call('LPOS', keys.writes, ARGV[2]))
local from_scratch = not intact or tonumber(ARGV[3]) > head
local after = from_scratch and '0' or ARGV[3]
local posts = redis.call('ZRANGE', keys.feed, '(' .. after, '+inf', 'BYSCORE', 'LIMIT', 0, ARGV[4])
local reached = tonumber(#posts > 0 and redis.call('ZSCORE', keys.feed, posts[#posts]) or after)

local centroids, counts = {}, 0
if reached == head then
  for i = 5, #ARGV do
    local centroid = redis.call('HGETALL', keys.centroid .. ARGV[i])
    centroids[#centroids + 1], counts = centroid, counts + #centroid / 2
    if counts >= ENOUGH_COUNTS then break end
  end
end

return { get_all(keys.ledger, posts), lineage, reached, from_scratch and 1 or 0, head - reached, centroids }
