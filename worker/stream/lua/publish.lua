-- Store or remove snapshots of one collection, unless newer ones are there, and queue the keys that changed.
-- ARGV: watcher, count, milliseconds since the changes were seen;
-- then for each: id, as_of, version, standing, key, snapshot (empty to remove), likeness.
-- Returns 'full' if Redis is, and changes may have been left out.
local counted, full = count_call(ARGV[1], tonumber(ARGV[2]))
if not counted then
  return false
end
if #ARGV == 3 then
  if not full then
    redis.call('HDEL', state, 'overdraft')
  end
  return full and 'full' or 1
end
local versions = KEYS[COLLECTIONS]
local swept, newest = version_of('swept', versions), ''
local seen_at = whole(now_ms() - tonumber(ARGV[3]))
local changed = {}

-- A full Redis takes no new job. Those that it has go on, or none would ever finish and make room.
local OVERDRAFT_BYTES, ENTRY_BYTES = 8 * 1024 * 1024, 500
local function fits(id, key, snapshot)
  local old = redis.call('HGET', bodies, id)
  if not old and (snapshot == '' or #ids_of(key, 'z') == 0) then
    return false
  end
  local growth = #snapshot - (old and #string.match(old, '\n(.*)') or -ENTRY_BYTES)
  local overdraft = math.max((tonumber(redis.call('HGET', state, 'overdraft')) or 0) + growth, 0)
  if overdraft > OVERDRAFT_BYTES then
    return false
  end
  redis.call('HSET', state, 'overdraft', whole(overdraft))
  return true
end

local function store(id, version, standing, key, snapshot, likeness)
  local old = redis.call('HGET', bodies, id)
  local old_standing, since, old_version, old_key, old_likeness = header(old or '')
  local moved = old_key ~= key or old_likeness ~= likeness
  if moved then
    changed[#changed + 1] = forget(id)
  end
  -- Even for a known snapshot, so that a listing mends an index that Redis has evicted.
  redis.call('ZADD', index, 0, key .. ' ' .. likeness .. id)
  if old_version == version and not moved and old_standing ~= OUTDATED then
    return
  end
  if standing ~= 'a' then
    since = ''
  elseif old_standing ~= 'a' then
    since = seen_at
  end
  redis.call('HSET', bodies, id, standing .. since .. ' ' .. version .. ' ' .. key .. ' ' .. likeness .. '\n' .. snapshot)
  -- A gated pod can be edited out of a conflict, which no snapshot shows.
  if moved or string.sub(likeness, 1, 1) ~= UNGATED then
    changed[#changed + 1] = key
  end
end

for i = 4, #ARGV, 7 do
  local id, as_of, removal = ARGV[i], ARGV[i + 1], ARGV[i + 5] == ''
  -- A removed snapshot's version stays until the next sweep, so a slower watcher cannot bring it back.
  -- A removal counts even from before a sweep, whose watcher may have died halfway.
  local member = redis.call('ZRANGEBYLEX', versions, '[' .. id .. ' ', '(' .. id .. '!')[1]
  local known = member and string.sub(member, #id + 2) or ''
  local is_news = not older(as_of, known) and (removal or not older(as_of, swept))
  if is_news and (not full or fits(id, ARGV[i + 4], ARGV[i + 5])) then
    if redis.call('ZADD', versions, 0, id .. ' ' .. as_of) == 1 and member then
      redis.call('ZREM', versions, member)
    end
    newest = older(newest, as_of) and as_of or newest
    if removal then
      changed[#changed + 1] = forget(id)
    else
      store(id, ARGV[i + 2], ARGV[i + 3], ARGV[i + 4], ARGV[i + 5], ARGV[i + 6])
    end
  end
end
raise_version('newest', versions, newest)
keep({ bodies, index, versions })
enqueue_changed(changed)
return full and 'full' or 1
