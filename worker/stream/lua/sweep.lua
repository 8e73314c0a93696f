-- Remove some of the snapshots that a listing did not see, and say how many. ARGV: watcher, count, its version.
if not count_call(ARGV[1], tonumber(ARGV[2])) then
  return false
end
local stamps, version = KEYS[12], ARGV[3]
if tonumber(version) > (tonumber(redis.call('HGET', state, stamps)) or 0) then
  redis.call('HSET', state, stamps, version)
  keep({ state })
end
local unseen = redis.call('ZRANGEBYSCORE', stamps, '-inf', '(' .. version, 'LIMIT', 0, 250)
local changed = {}
for _, id in ipairs(unseen) do
  redis.call('ZREM', stamps, id)
  changed[#changed + 1] = forget(id)
end
enqueue_changed(changed)
return #unseen
