-- Goes in front of every script. Each script is safe to run twice, as its reply may be lost.

-- bodies:     id -> "<standing><since> <version> <key>\n<snapshot>"
-- index:      "<key> <id>", in lexical order. An id begins with o (owner), w (Workload), z (pod)
--             or f (a Workload whose finalizer needs a pass of its own). The key "prebuilt/<namespace>/<name>" gets no pass:
--             it has u (that Workload, while it has no job) and n<id> for each owner that names it.
-- marks:      "<stream letter><key>" -> the entry that waits for the key, until a worker reads its snapshots
-- delayed:    key, scored by when it is due. backoffs: key -> why. stuck: keys, in lexical order
-- counters:   watcher -> its number of calls. heartbeats: "<role> <name>", scored by time
-- state:      "synced" once every resource was listed, each collection's "swept" and "newest" version,
--             and "overdraft": the bytes stored since Redis became full
-- KEYS[12..]: a collection's versions: "<id> <version up to which its body, or its absence, is known>", in lexical order
local bodies, index, marks = KEYS[1], KEYS[2], KEYS[5]
local streams = { u = KEYS[3], b = KEYS[4] }
local delayed, backoffs, stuck = KEYS[6], KEYS[7], KEYS[8]
local counters, heartbeats, state = KEYS[9], KEYS[10], KEYS[11]
local GROUP, LIFETIME_SECONDS, OUTDATED = 'workers', 3600, 'x'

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
  return string.match(body, '^(.)(%d*) (%d+) (%S+)\n')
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
  return (start or stop or release) and 'u' or 'b'
end

local function enqueue(key, ids)
  local letter = stream_for(ids)
  local waiting = redis.call('HGET', marks, letter .. key)
  if not (waiting and #redis.call('XRANGE', streams[letter], waiting, waiting) > 0) then
    redis.call('HSET', marks, letter .. key, redis.call('XADD', streams[letter], '*', 'key', key))
  end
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

-- Begin a pass: from here on, a change earns its key a new entry.
-- Returns the key's backoff, whether that is due, and its bodies.
local function view_of(letter, entry, key)
  if redis.call('HGET', marks, letter .. key) == entry then
    redis.call('HDEL', marks, letter .. key)
  end
  local backoff = redis.call('HGET', backoffs, key)
  local view = { backoff or '', (backoff and not redis.call('ZSCORE', delayed, key)) and 1 or 0 }
  for _, id in ipairs(ids_of(key, '~')) do
    view[#view + 1] = redis.call('HGET', bodies, id) or nil
  end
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
  local _, _, _, key = header(body)
  redis.call('HDEL', bodies, id)
  redis.call('ZREM', index, key .. ' ' .. id)
  return key
end

-- Until every resource is listed, a key would lack snapshots and cost live reads. All are queued then.
local function enqueue_changed(keys)
  if #keys > 0 and redis.call('HEXISTS', state, 'synced') == 1 then
    for _, key in ipairs(keys) do
      enqueue_known(key)
    end
    keep({ marks })
  end
end

local function create_groups()
  local created = false
  for _, letter in ipairs({ 'u', 'b' }) do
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
  redis.call('DEL', counters, marks)
end
