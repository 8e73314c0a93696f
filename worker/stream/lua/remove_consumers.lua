-- Remove silent consumers, but none with pending entries, which would be discarded with it.
-- ARGV: stream letter, milliseconds of silence, then the consumers.
local stream, horizon = streams[ARGV[1]], now_ms() - tonumber(ARGV[2])
for i = 3, #ARGV do
  local heard = tonumber(redis.call('ZSCORE', heartbeats, 'worker ' .. ARGV[i])) or 0
  if heard <= horizon and #redis.call('XPENDING', stream, GROUP, '-', '+', 1, ARGV[i]) == 0 then
    redis.call('XGROUP', 'DELCONSUMER', stream, GROUP, ARGV[i])
  end
end
return 1
