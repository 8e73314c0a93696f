-- Add to what namespaces have used. ARGV, for each: the namespace, and seconds of one whole worker.
local origin = usage_origin()
for _, namespace in ipairs(redis.call('ZRANGEBYSCORE', usage, '-inf', whole(origin + math.log(LEAST_USAGE) - 1))) do
  redis.call('ZREM', usage, namespace)
end
for i = 1, #ARGV, 2 do
  local workers = usage_of(ARGV[i], origin) + tonumber(ARGV[i + 1]) / USAGE_SECONDS
  if workers >= LEAST_USAGE then
    redis.call('ZADD', usage, string.format('%.6f', origin + math.log(workers)), ARGV[i])
  end
end
keep({ usage })
return 1
