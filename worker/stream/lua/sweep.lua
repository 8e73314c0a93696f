-- Go through a page of a collection's snapshots, and remove those that a listing did not see.
-- ARGV: watcher, count, the listing's version, the id to go on after. Returns the last id, or '' at the end.
if not count_call(ARGV[1], tonumber(ARGV[2])) then
  return false
end
local versions, version = KEYS[COLLECTIONS], ARGV[3]
raise_version('swept', versions, version)
raise_version('newest', versions, version)
local changed, last, PAGE = {}, '', 250
local members = redis.call('ZRANGEBYLEX', versions, '[' .. ARGV[4] .. '!', '+', 'LIMIT', 0, PAGE)
for _, member in ipairs(members) do
  local id, as_of = string.match(member, '^(.*) (%d+)$')
  if older(as_of, version) then
    redis.call('ZREM', versions, member)
    changed[#changed + 1] = forget(id)
  end
  last = id
end
enqueue_changed(changed)
return #members == PAGE and last or ''
