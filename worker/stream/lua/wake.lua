-- Make a page of the stuck keys due now, and return the last, or '' at the end. ARGV: the key to go on after.
past_maxmemory()
local PAGE = 500
local keys = redis.call('ZRANGEBYLEX', stuck, '(' .. ARGV[1], '+', 'LIMIT', 0, PAGE)
for _, key in ipairs(keys) do
  redis.call('ZADD', delayed, 'XX', 0, key)
end
return keys[PAGE] or ''
