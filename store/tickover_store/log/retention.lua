-- Reads how far the archive and trimming have come.
-- Takes:   nothing.
-- Changes: nothing.
-- Returns: the fields of `_ArchiveState`.
local archive = fields(K.archive, {'newest', 'last', 'seq', 'problem'})
local archived = archive.last or '0-0'
local oldest = call('XRANGE', K.log, '(' .. archived, '+', 'COUNT', 1)[1]
return {now = now, keep = setting('keep'), configured = call('HEXISTS', K.meta, 'archive') == 1,
  trimmed = call('HGET', K.meta, 'trimmed') or '0-0', archived = archived, newest = archive.newest,
  waiting = (setting('events') or 0) - (archive.seq or 0), waiting_since = oldest and oldest[1]:match('^%d+'),
  problem = archive.problem}
