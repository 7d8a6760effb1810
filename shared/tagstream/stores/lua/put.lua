#!lua flags=no-cluster
-- Replace each record that is still the one expected, and return the keys of the others.
--
-- ARGV: format, site, table, then each record's key, old and new. Each content has one byte before it; empty is no
-- record, and an old content of '*' is whatever is there.

local keys, site, name = site_keys(1), ARGV[2], ARGV[3]

local contents, refused = {}, {}
for i = 4, #ARGV, 3 do
  local key, old, new = unpack(ARGV, i, i + 2)
  local stored = old ~= '*' and redis.call('HGET', keys.records .. name, key)
  if old ~= '*' and old ~= (stored and '=' .. stored or '') then
    refused[#refused + 1] = key
  else
    contents[key] = new
  end
end

redis.call('SETNX', FORMAT, ARGV[1])
put_records(keys, site, name, contents)
return refused
