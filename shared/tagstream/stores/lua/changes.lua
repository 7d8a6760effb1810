#!lua flags=no-writes,no-cluster
-- The entries after a cursor, and before them the entries that were replaced. If they reach the end of the feed, also
-- the centroids of the first few tags named, as those entries leave them.
--
-- ARGV: format, the cursor's lineage, sequence and `replaced` (or nothing), the most entries to return, tags...

local ENOUGH_COUNTS = 20000 -- other clients wait while a script runs

local keys = site_keys(1)
local lineage, head, complete_after, erasures =
  unpack(redis.call('HMGET', keys.head, 'lineage', 'sequence', 'complete_after', 'erasures'))
lineage, head = lineage or '', tonumber(head or 0)
local after, replaced_after, limit = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])

-- Lost sequence numbers are given out again, but each write has a random name. If the last write that the reader
-- knows of is still here, so is all that it has read.
local intact = lineage == ARGV[2] or (lineage ~= '' and redis.call('LPOS', keys.writes, ARGV[2]))
-- Format 1 kept no replaced entries, so its ledgers have no `complete_after`.
local has_gap = replaced_after and replaced_after < tonumber(complete_after or head)
local from_scratch = not intact or after > head or has_gap

local replaced, replaced_through = {}, head
if from_scratch then
  after = 0
elseif replaced_after then
  replaced = redis.call('ZRANGE', keys.replaced, replaced_after + 1, '+inf', 'BYSCORE', 'LIMIT', 0, limit)
  if #replaced == limit then -- more may follow, and all of them come before any entry
    replaced_through = limit > 0 and tonumber(redis.call('ZSCORE', keys.replaced, replaced[limit])) or replaced_after
    limit = 0
  end
end

local posts = redis.call('ZRANGE', keys.feed, after + 1, '+inf', 'BYSCORE', 'LIMIT', 0, limit)
local reached = tonumber(#posts > 0 and redis.call('ZSCORE', keys.feed, posts[#posts]) or after)

local centroids, counts = {}, 0
if reached == head then
  for i = 6, #ARGV do
    local centroid = redis.call('HGETALL', keys.centroid .. ARGV[i])
    centroids[#centroids + 1], counts = centroid, counts + #centroid / 2
    if counts >= ENOUGH_COUNTS then break end
  end
end

local cursor = { lineage, reached, replaced_through, tonumber(erasures or 0) }
return { get_all(keys.ledger, posts), replaced, cursor, from_scratch and 1 or 0, head - reached, centroids }
