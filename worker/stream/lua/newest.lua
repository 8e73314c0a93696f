-- The newest version that a collection has stored. ARGV: watcher, count.
if not count_call(ARGV[1], tonumber(ARGV[2])) then
  return false
end
return version_of('newest', KEYS[COLLECTIONS])
