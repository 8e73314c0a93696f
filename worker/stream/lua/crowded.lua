-- Keep these namespaces' keys in their lines for a moment. ARGV: milliseconds, then each "<stream letter><namespace>".
local now = now_ms()
for _, line in ipairs(redis.call('ZRANGEBYSCORE', crowded, '-inf', whole(now))) do
  redis.call('ZREM', crowded, line)
end
for i = 2, #ARGV do
  redis.call('ZADD', crowded, whole(now + tonumber(ARGV[1])), ARGV[i])
end
keep({ crowded })
return 1
