-- A watcher starts over. ARGV: watcher, count, and "wipe" if etcd was restored, which makes every version wrong.
past_maxmemory() -- Its listing is what removes the jobs that were deleted meanwhile.
if ARGV[3] == 'wipe' then
  redis.call('DEL', bodies, index, counters, state)
  for i = COLLECTIONS, #KEYS do
    redis.call('DEL', KEYS[i])
  end
end
if create_groups() then
  force_listing()
end
redis.call('HSET', counters, ARGV[1], ARGV[2])
redis.call('ZADD', heartbeats, 'NX', whole(now_ms()), 'starting ' .. ARGV[1])
keep({ counters, heartbeats })
return 1
