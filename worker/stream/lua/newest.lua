-- The newest version that a collection has stored. ARGV: watcher, count.
if not count_call(ARGV[1], tonumber(ARGV[2])) then
  return false
end
local top = redis.call('ZREVRANGE', KEYS[12], 0, 0)[1]
local stamp = top and tonumber(redis.call('ZSCORE', KEYS[12], top)) or 0
return whole(math.max(stamp, tonumber(redis.call('HGET', state, KEYS[12])) or 0))
