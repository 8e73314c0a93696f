-- Entries may have been lost, so have the watchers list again. ARGV: "1" if that is certain.
-- If the groups are there, a watcher has made them anew and is listing already.
if create_groups() or ARGV[1] == '1' then
  force_listing()
end
return 1
