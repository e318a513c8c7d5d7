-- An apply is many scripts. While it runs, `applying` in `meta` says until when it may be silent. After that a worker
-- finishes it, or another apply takes over.
local APPLY_MS = 3000

-- The fence: what was worked out from other definitions than the stored ones must not be written.
local function check_version()
  if not args.version then return end
  if call('HGET', K.meta, 'version') ~= args.version then
    refuse('Conflict', 'Another apply replaced the definitions while this ran, and its file is in force. Run it again.')
  end
  if setting('applying') then call('HSET', K.meta, 'applying', now + APPLY_MS) end
end
