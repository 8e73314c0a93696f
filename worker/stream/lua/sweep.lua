-- Go through a page of a collection's snapshots, and remove those that a listing did not see.
-- ARGV: watcher, count, the listing's version, the id to go on after. Returns the last id, or '' at the end.
if not count_call(ARGV[1], tonumber(ARGV[2])) then
  return false
end
local stamps, version = KEYS[12], ARGV[3]
raise_version('swept', stamps, version)
raise_version('newest', stamps, version)
local changed, last, PAGE = {}, '', 250
local members = redis.call('ZRANGEBYLEX', stamps, '[' .. ARGV[4] .. '!', '+', 'LIMIT', 0, PAGE)
for _, member in ipairs(members) do
  local id, stamp = string.match(member, '^(.*) (%d+)$')
  if older(stamp, version) then
    redis.call('ZREM', stamps, member)
    changed[#changed + 1] = forget(id)
  end
  last = id
end
enqueue_changed(changed)
return #members == PAGE and last or ''
