-- Goes in front of every script. Each script is safe to run twice, as its reply may be lost.

-- bodies:     id -> "<standing><since> <version> <key> <likeness>\n<snapshot>"
-- index:      "<key> <likeness><id>", in lexical order. An id begins with o (owner), w (Workload), z (pod)
--             or f (a Workload whose finalizer needs a pass of its own). The key "prebuilt/<namespace>/<name>" gets no pass:
--             it has u (that Workload, while it has no job) and n<id> for each owner that names it.
--             Only a pod has a likeness: GATED or UNGATED, and 16 digits that pods share if they are alike.
-- marks:      "<stream letter><key>" -> the entry that waits for the key, or "@<arrival>" in its line,
--             until a worker reads its snapshots. passing: key -> the entry whose pass has read them
-- lines:      "<stream letter><namespace> <arrival in microseconds> <key>", in lexical order: keys not yet in a stream
-- crowded:    "<stream letter><namespace>", scored by until when that line is passed over
-- usage:      namespace, scored as `usage_of` reads it
-- delayed:    key, scored by when it is due. backoffs: key -> why. stuck: keys, in lexical order
-- counters:   watcher -> its number of calls. heartbeats: "<role> <name>", scored by time
-- state:      "synced" once every resource was listed, each collection's "swept" and "newest" version,
--             "overdraft": the bytes stored since Redis became full, and each stream's "turn": the line last served
-- KEYS[17..]: a collection's versions: "<id> <version up to which its body, or its absence, is known>", in lexical order
local bodies, index, marks = KEYS[1], KEYS[2], KEYS[5]
local streams = { u = KEYS[3], b = KEYS[4], r = KEYS[12] }
local lines, passing, crowded, usage = KEYS[13], KEYS[14], KEYS[15], KEYS[16]
local LETTERS, COLLECTIONS = { 'u', 'b', 'r' }, 17
local delayed, backoffs, stuck = KEYS[6], KEYS[7], KEYS[8]
local counters, heartbeats, state = KEYS[9], KEYS[10], KEYS[11]
local GROUP, LIFETIME_SECONDS, OUTDATED = 'workers', 3600, 'x'
local GATED, UNGATED, LIKENESS_BYTES = '}', '~', 17

local function now_ms()
  local time = redis.call('TIME')
  return tonumber(time[1]) * 1000 + math.floor(tonumber(time[2]) / 1000)
end

local function whole(number)
  return string.format('%.0f', number)
end

-- For two resourceVersions of one resource, or '' for none. As numbers or scores, those past 2^53 would be rounded.
local function older(version, other)
  return #version < #other or (#version == #other and version < other)
end

local function keep(keys)
  for _, key in ipairs(keys) do
    redis.call('EXPIRE', key, LIFETIME_SECONDS)
  end
end

local function version_of(which, versions)
  return redis.call('HGET', state, which .. ' ' .. versions) or ''
end

local function raise_version(which, versions, version)
  if older(version_of(which, versions), version) then
    redis.call('HSET', state, which .. ' ' .. versions, version)
    keep({ state })
  end
end

local function header(body)
  return string.match(body, '^(.)(%d*) (%d+) (%S+) (%S*)\n')
end

local function ids_of(key, below)
  local members = redis.call('ZRANGEBYLEX', index, '[' .. key .. ' ', '(' .. key .. ' ' .. below)
  for i = 1, #members do
    members[i] = string.sub(members[i], #key + 2)
  end
  return members
end

-- Urgent is a start, a stop or a release. The letters are those of Standing.
local function stream_for(ids)
  local has = {}
  for _, id in ipairs(ids) do
    has[string.sub(redis.call('HGET', bodies, id) or '-', 1, 1)] = true
  end
  local start = has.h and has.a
  local stop = has.r and not has.a
  local release = has.e or ((has.a or has.q) and not (has.h or has.r or has[OUTDATED]))
  return (start or stop or release) and 'u' or 'b', stop or release
end

-- A stream has only this many unread entries, enough to wake idle workers. Other keys wait in lines, one for
-- each namespace, and join the stream in turn. So a burst is ahead of another namespace's key by this many.
local AHEAD = 4

local function unread(letter)
  local length = redis.call('XLEN', streams[letter])
  local pending = length > 0 and redis.pcall('XPENDING', streams[letter], GROUP)
  return length - (type(pending) == 'table' and pending[1] or 0)
end

local function is_crowded(line)
  local till = redis.call('ZSCORE', crowded, line)
  return till and tonumber(till) > now_ms()
end

local function front_of(line, count)
  return redis.call('ZRANGEBYLEX', lines, '[' .. line .. ' ', '(' .. line .. '!', 'LIMIT', 0, count)
end

-- The stream's next line after this one, and when its first key came.
local function line_after(letter, line)
  local first = redis.call('ZRANGEBYLEX', lines, '[' .. line .. '!', '(' .. letter .. '~', 'LIMIT', 0, 1)[1]
  return string.match(first or '', '^(%S+) (%d+)')
end

local function lines_in_turn(letter, after, most)
  local found, seen = {}, {}
  while #found < most do
    after = line_after(letter, after) or line_after(letter, letter)
    if not after or seen[after] then
      break
    end
    seen[after] = true
    if not is_crowded(after) then
      found[#found + 1] = after
    end
  end
  return found
end

local function move_to_stream(letter, members)
  for _, member in ipairs(members) do
    local arrival, key = string.match(member, '^%S+ (%d+) (.*)')
    redis.call('ZREM', lines, member)
    redis.call('HSET', marks, letter .. key, redis.call('XADD', streams[letter], '*', 'key', key, 'since', arrival))
  end
  return #members
end

-- Half of an urgent line's turn goes to its newest keys, so a job that comes after its own namespace's burst need not
-- wait that out. Bulk keys keep their order, as Kueue queues Workloads by when they were made.
local function take_turn(letter, line, count)
  local newest = 0
  if letter == 'u' then -- The line's length says whose an odd place is, so turns of one key alternate too.
    newest = math.floor((count + redis.call('ZLEXCOUNT', lines, '[' .. line .. ' ', '(' .. line .. '!') % 2) / 2)
  end
  local moved = move_to_stream(letter, front_of(line, count - newest))
  if newest > 0 then
    local back = redis.call('ZRANGE', lines, '(' .. line .. '!', '[' .. line .. ' ', 'BYLEX', 'REV', 'LIMIT', 0, newest)
    moved = moved + move_to_stream(letter, back)
  end
  return moved
end

-- Fill a stream from its lines, for a read of this many entries. Returns whether any key moved.
local function deal(letter, count)
  if not line_after(letter, letter) then
    return false
  end
  local wanted = math.max(count, AHEAD) - unread(letter)
  local last = redis.call('HGET', state, 'turn ' .. letter) or letter
  local turns = lines_in_turn(letter, last, wanted)
  local moves = #turns > 0
  while #turns > 0 do
    local share = math.floor(wanted / #turns)
    for _, line in ipairs(turns) do
      wanted, last = wanted - take_turn(letter, line, share), line
    end
    redis.call('HSET', state, 'turn ' .. letter, last)
    keep({ state, marks })
    turns = lines_in_turn(letter, last, wanted)
  end
  return moves
end

local vacant, arrival = {}, nil -- Both for this run of the script.

local function next_arrival()
  local time = not arrival and redis.call('TIME')
  arrival = time and tonumber(time[1]) * 1000000 + tonumber(time[2]) or arrival + 1
  return string.format('%016.0f', arrival)
end

local function still_waits(letter, line, key)
  local mark = redis.call('HGET', marks, letter .. key)
  if mark and string.sub(mark, 1, 1) == '@' then
    return redis.call('ZSCORE', lines, line .. ' ' .. string.sub(mark, 2) .. ' ' .. key)
  end
  return mark and #redis.call('XRANGE', streams[letter], mark, mark) > 0
end

-- A key that failed goes behind the others, unless it has just changed and owes quota, which another job may await.
local function enqueue(key, ids, due)
  local letter, owes = stream_for(ids)
  if (due or not owes) and redis.call('ZSCORE', stuck, key) then
    letter = 'r'
  end
  local line = letter .. string.match(key, '/(.*)/')
  if still_waits(letter, line, key) then
    return
  end
  vacant[letter] = vacant[letter] or AHEAD - unread(letter)
  if vacant[letter] > 0 and not is_crowded(line) and #front_of(line, 1) == 0 then
    vacant[letter] = vacant[letter] - 1
    redis.call('HSET', marks, letter .. key, redis.call('XADD', streams[letter], '*', 'key', key))
  else
    local at = next_arrival()
    redis.call('ZADD', lines, 0, line .. ' ' .. at .. ' ' .. key)
    redis.call('HSET', marks, letter .. key, '@' .. at)
  end
end

-- A namespace's usage is a moving average, in whole workers. Its score is the logarithm plus the time, so that
-- scores need no rewriting as they fade, and the highest is always the busiest.
local USAGE_SECONDS, LEAST_USAGE = 30, 1e-6

local function usage_origin()
  return now_ms() / 1000 / USAGE_SECONDS
end

local function usage_of(namespace, origin)
  local score = redis.call('ZSCORE', usage, namespace)
  return score and math.exp(tonumber(score) - origin) or 0
end

-- A key that has only pods belongs to a job that is not queued.
local function enqueue_known(key)
  if string.sub(key, 1, 9) == 'prebuilt/' then
    for _, id in ipairs(ids_of(key, 'u')) do
      local _, _, _, named_by = header(redis.call('HGET', bodies, string.sub(id, 2)) or '')
      if named_by then
        enqueue_known(named_by)
      end
    end
    return
  end
  local ids = ids_of(key, 'z')
  if #ids > 0 then
    enqueue(key, ids)
  end
end

-- One body for each likeness from this letter on, with the number of its pods where a Workload's has `since`.
local function add_alike(view, key, letter)
  local from = key .. ' ' .. letter
  while true do
    local first = redis.call('ZRANGEBYLEX', index, '[' .. from, '(' .. key .. '!', 'LIMIT', 0, 1)[1]
    if not first then
      return
    end
    local alike = string.sub(first, 1, #key + 1 + LIKENESS_BYTES)
    local body = redis.call('HGET', bodies, string.sub(first, #alike + 1))
    from = alike .. '~'
    view[#view + 1] = body and '-' .. whole(redis.call('ZLEXCOUNT', index, '[' .. alike, '(' .. from)) .. string.sub(body, 2) or nil
  end
end

-- Gated pods come one by one only where some may have a seat, or get one.
local function add_bodies(view, key)
  local may_seat = false
  for _, id in ipairs(ids_of(key, GATED)) do
    local body = redis.call('HGET', bodies, id)
    view[#view + 1] = body or nil
    may_seat = may_seat or string.find(body or '', '^[ae]')
  end
  if may_seat then
    for _, member in ipairs(redis.call('ZRANGEBYLEX', index, '[' .. key .. ' ' .. GATED, '(' .. key .. ' ' .. UNGATED)) do
      view[#view + 1] = redis.call('HGET', bodies, string.sub(member, #key + 2 + LIKENESS_BYTES)) or nil
    end
  end
  add_alike(view, key, may_seat and UNGATED or GATED)
end

-- Begin a pass: from here on, a change earns its key a new entry.
-- Returns the key's backoff, whether that is due, and its bodies.
local function view_of(letter, entry, key)
  if redis.call('HGET', marks, letter .. key) == entry then
    redis.call('HDEL', marks, letter .. key)
  end
  redis.pcall('HSET', passing, key, entry) -- A full Redis does without.
  local backoff = redis.call('HGET', backoffs, key)
  local view = { backoff or '', (backoff and not redis.call('ZSCORE', delayed, key)) and 1 or 0 }
  add_bodies(view, key)
  return view
end

-- A full Redis refuses a script's first write if that could take memory, and none after it.
local function past_maxmemory()
  redis.call('HDEL', state, '')
end

-- Every watcher call passes here. Any other count means that Redis has lost writes.
-- Also returns whether Redis is full. The script can write all the same, as it must to remove anything.
local function count_call(watcher, count)
  local stored = tonumber(redis.call('HGET', counters, watcher))
  if stored ~= count and stored ~= count + 1 then
    return false
  end
  local reply = redis.pcall('HSET', counters, watcher, whole(count + 1))
  if type(reply) == 'number' then
    return true, false
  end
  past_maxmemory()
  redis.call('HSET', counters, watcher, whole(count + 1)) -- Any other error comes again.
  return true, true
end

local function forget(id)
  local body = redis.call('HGET', bodies, id)
  if not body then
    return nil
  end
  local _, _, _, key, likeness = header(body)
  redis.call('HDEL', bodies, id)
  redis.call('ZREM', index, key .. ' ' .. likeness .. id)
  return key
end

-- Until every resource is listed, a key would lack snapshots and cost live reads. All are queued then.
local function enqueue_changed(keys)
  if #keys > 0 and redis.call('HEXISTS', state, 'synced') == 1 then
    local done = {} -- Each look at a group reads all its pods, and Redis serves nobody else meanwhile.
    for _, key in ipairs(keys) do
      if not done[key] then
        done[key] = true
        enqueue_known(key)
      end
    end
    keep({ marks, lines })
  end
end

local function create_groups()
  local created = false
  for _, letter in ipairs(LETTERS) do
    local reply = redis.pcall('XGROUP', 'CREATE', streams[letter], GROUP, '0', 'MKSTREAM')
    if not reply.err then
      created = true
    elseif not string.find(tostring(reply.err), 'BUSYGROUP') then
      error(reply)
    end
    keep({ streams[letter] })
  end
  return created
end

local function force_listing()
  redis.call('DEL', counters, marks, passing)
end
