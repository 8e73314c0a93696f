-- Begin passes. ARGV, for each: stream letter, entry, key. Returns the time, then each one's view.
local reply = { whole(now_ms()) }
for i = 1, #ARGV, 3 do
  reply[#reply + 1] = view_of(ARGV[i], ARGV[i + 1], ARGV[i + 2])
end
keep({ passing })
return reply
