-- Begin passes: from here on, a change earns its key a new entry. ARGV, for each: stream letter, entry, key.
-- Returns the time, then for each: its trouble, whether that is due, and its bodies.
local reply = { whole(now_ms()) }
for i = 1, #ARGV, 3 do
  local mark, key = ARGV[i] .. ARGV[i + 2], ARGV[i + 2]
  if redis.call('HGET', marks, mark) == ARGV[i + 1] then
    redis.call('HDEL', marks, mark)
  end
  local trouble = redis.call('HGET', troubles, key)
  local view = { trouble or '', (trouble and not redis.call('ZSCORE', delayed, key)) and 1 or 0 }
  for _, id in ipairs(ids_of(key, '~')) do
    view[#view + 1] = redis.call('HGET', bodies, id) or nil
  end
  reply[#reply + 1] = view
end
return reply
