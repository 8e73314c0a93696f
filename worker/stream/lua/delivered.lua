-- Begin passes for what a read has just delivered. It is sent behind the read, so one reply brings both.
-- ARGV: stream letter, worker, the newest entry that it has ever taken, and the most entries.
-- Returns the time, then each entry and its view.
local stream, reply = streams[ARGV[1]], { whole(now_ms()) }
for _, pending in ipairs(redis.call('XPENDING', stream, GROUP, '(' .. ARGV[3], '+', ARGV[4], ARGV[2])) do
  local entry = redis.call('XRANGE', stream, pending[1], pending[1])[1]
  if entry then
    reply[#reply + 1] = { entry[1], view_of(ARGV[1], entry[1], entry[2][2]) }
  end
end
return reply
