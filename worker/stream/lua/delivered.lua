-- Begin passes for what a read has just delivered. It is sent behind the read, so one reply brings both.
-- ARGV: stream letter, worker, the newest entry that it has ever taken, and the most entries.
-- Returns the time, 1 if keys were waiting in lines, then each entry and its view. One whose key is in a pass gets none:
-- further changes join it while it waits for that pass, so a job that changes all the time takes two slots and not all.
local stream, reply = streams[ARGV[1]], { whole(now_ms()), 0 }
local delivered = redis.call('XPENDING', stream, GROUP, '(' .. ARGV[3], '+', ARGV[4], ARGV[2])
for _, pending in ipairs(delivered) do
  local entry = redis.call('XRANGE', stream, pending[1], pending[1])[1]
  if entry and redis.call('HEXISTS', passing, entry[2][2]) == 0 then
    reply[#reply + 1] = { entry[1], view_of(ARGV[1], entry[1], entry[2][2]) }
  end
end
keep({ passing })
reply[2] = deal(ARGV[1], tonumber(ARGV[4]) - #delivered) and 1 or 0
return reply
