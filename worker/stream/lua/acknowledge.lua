-- End passes. ARGV, for each: stream letter, entry, key, the backoff that the pass began with,
-- its new backoff, the delay in milliseconds, "1" if stuck, the owner's version after a start,
-- and the id and `since` of a Workload whose admission needs timing no more.
local function settle(id, since)
  local body = redis.call('HGET', bodies, id)
  if body and string.sub(body, 1, #since + 2) == 'a' .. since .. ' ' then
    redis.call('HSET', bodies, id, 'a' .. string.sub(body, #since + 2))
  end
end

local function outdate(id, written)
  local body = redis.call('HGET', bodies, id)
  local _, _, version = header(body or '')
  if body and older(version, written) then
    redis.call('HSET', bodies, id, OUTDATED .. string.sub(body, 2))
  end
end

local ended = {}
for i = 1, #ARGV, 10 do
  local stream, entry, key = streams[ARGV[i]], ARGV[i + 1], ARGV[i + 2]
  local old_backoff, backoff = ARGV[i + 3], ARGV[i + 4]
  -- First, as it frees memory: a full Redis lets a script go on once it has written. An entry that is not
  -- pending was rolled back or claimed and done, and a missing group is the reader's to mend.
  if redis.pcall('XACK', stream, GROUP, entry) == 1 then
    redis.call('XDEL', stream, entry)
  end
  redis.call('HDEL', passing, key)
  ended[ARGV[i]] = (ended[ARGV[i]] or 0) + 1
  if backoff ~= '' then
    redis.call('HSET', backoffs, key, backoff)
    redis.call('ZADD', delayed, whole(now_ms() + tonumber(ARGV[i + 5])), key)
    if ARGV[i + 6] == '1' then
      redis.call('ZADD', stuck, 0, key)
    else
      redis.call('ZREM', stuck, key)
    end
    keep({ backoffs, delayed, stuck })
  elseif old_backoff ~= '' and redis.call('HGET', backoffs, key) == old_backoff then
    -- Another backoff was set by a pass that may have seen more than this one, so it stays.
    redis.call('HDEL', backoffs, key)
    redis.call('ZREM', delayed, key)
    redis.call('ZREM', stuck, key)
  end
  if ARGV[i + 7] ~= '' then
    outdate('o' .. key, ARGV[i + 7])
  end
  if ARGV[i + 8] ~= '' then
    settle(ARGV[i + 8], ARGV[i + 9])
  end
end
for letter, count in pairs(ended) do
  deal(letter, count) -- For the read that fills these slots again.
end
return 1
