-- Say that a process is alive, keep the prefix from expiring, and report on it.
-- ARGV: "<role> <name>" (empty to only look), milliseconds for which a heartbeat counts, then the kinds.
-- Returns live watchers, live workers, each stream's depth and age in milliseconds, the ten busiest namespaces
-- with their usage, and each kind's stuck owners.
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
local function oldest_ms(letter)
  local entry = redis.call('XRANGE', streams[letter], '-', '+', 'COUNT', 1)[1]
  local oldest = entry and (tonumber(entry[2][4]) or string.match(entry[1], '^%d+') * 1000) / 1000 or now
  local line, since = line_after(letter, letter)
  while line do
    oldest = math.min(oldest, since / 1000)
    line, since = line_after(letter, line)
  end
  return math.max(math.floor(now - oldest), 0)
end

local queued, busiest, origin = {}, {}, usage_origin()
for _, letter in ipairs(LETTERS) do
  local depth = redis.call('XLEN', streams[letter]) + redis.call('ZLEXCOUNT', lines, '[' .. letter, '(' .. letter .. '~')
  queued[#queued + 1] = { depth, depth > 0 and oldest_ms(letter) or 0 }
end
for _, namespace in ipairs(redis.call('ZREVRANGE', usage, 0, 9)) do
  local workers = usage_of(namespace, origin)
  if workers >= LEAST_USAGE then
    busiest[#busiest + 1] = { namespace, tostring(workers) }
  end
end
local reply = { alive.watcher, alive.worker, queued, busiest }
for i = 3, #ARGV do
  reply[#reply + 1] = redis.call('ZLEXCOUNT', stuck, '[' .. ARGV[i] .. '/', '(' .. ARGV[i] .. '0')
end
return reply
