-- A worker's chores: renew its entries, queue the keys that are due, and notice lost entries.
-- ARGV: worker, then for each entry held: stream letter, entry.
past_maxmemory() -- A key that is due only moves.
for i = 2, #ARGV, 2 do
  redis.pcall('XCLAIM', streams[ARGV[i]], GROUP, ARGV[1], 0, ARGV[i + 1], 'JUSTID')
end
local in_lines = redis.call('ZLEXCOUNT', lines, '-', '+')
local unaccounted = redis.call('HLEN', marks) - in_lines
for _, letter in ipairs(LETTERS) do
  if unaccounted > 0 then
    unaccounted = unaccounted - redis.call('XLEN', streams[letter])
  end
end
if unaccounted > 0 then
  force_listing()
end
local due = redis.call('ZRANGEBYSCORE', delayed, '-inf', whole(now_ms()), 'LIMIT', 0, 500)
for _, key in ipairs(due) do
  enqueue(key, ids_of(key, 'z'), true)
  redis.call('ZREM', delayed, key)
end
if #due > 0 then
  keep({ marks, lines })
end
if in_lines > 0 then -- A line may be crowded no more, or a reader have died before its deal.
  for _, letter in ipairs(LETTERS) do
    deal(letter, 0)
  end
end
return #due
