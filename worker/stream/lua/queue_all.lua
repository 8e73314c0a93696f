-- Queue a page of keys, and return the last, or '' at the end. ARGV: watcher, count, the key to go on after.
if not count_call(ARGV[1], tonumber(ARGV[2])) then
  return false
end
redis.call('HSET', state, 'synced', '1')
local last = ''
for _, member in ipairs(redis.call('ZRANGEBYLEX', index, '[' .. ARGV[3] .. '!', '+', 'LIMIT', 0, 500)) do
  local key = string.match(member, '^%S+')
  if key ~= last then
    enqueue_known(key)
    last = key
  end
end
keep({ state, marks, lines })
return last
