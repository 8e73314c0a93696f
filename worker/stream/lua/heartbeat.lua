-- Say that a process is alive, keep the prefix from expiring, and report on it.
-- ARGV: "<role> <name>" (empty to only look), milliseconds for which a heartbeat counts, then the kinds.
-- Returns live watchers, live workers, each stream's depth and age in milliseconds, and each kind's stuck owners.
local now = now_ms()
if ARGV[1] ~= '' then
  keep(KEYS)
  for _, member in ipairs(redis.call('ZRANGEBYSCORE', heartbeats, '-inf', whole(now - 600000))) do
    redis.call('ZREM', heartbeats, member)
    local name = string.match(member, ' (.*)')
    if not (redis.call('ZSCORE', heartbeats, 'watcher ' .. name) or redis.call('ZSCORE', heartbeats, 'starting ' .. name)) then
      redis.call('HDEL', counters, name)
    end
  end
  redis.call('ZADD', heartbeats, whole(now), ARGV[1])
  keep({ heartbeats })
end
local alive = { watcher = 0, worker = 0, starting = 0 }
for _, member in ipairs(redis.call('ZRANGEBYSCORE', heartbeats, whole(now - tonumber(ARGV[2])), '+inf')) do
  local role = string.match(member, '^%S+')
  alive[role] = alive[role] + 1
end
local reply = { alive.watcher, alive.worker }
for _, letter in ipairs({ 'u', 'b' }) do
  local oldest = redis.call('XRANGE', streams[letter], '-', '+', 'COUNT', 1)[1]
  reply[#reply + 1] = redis.call('XLEN', streams[letter])
  reply[#reply + 1] = oldest and math.max(now - tonumber(string.match(oldest[1], '^%d+')), 0) or 0
end
for i = 3, #ARGV do
  reply[#reply + 1] = redis.call('ZLEXCOUNT', stuck, '[' .. ARGV[i] .. '/', '(' .. ARGV[i] .. '0')
end
return reply
