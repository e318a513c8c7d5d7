-- Records, for `status`, why the archive cannot go on, or that it can again.
-- Takes:   problem, or nothing.
-- Changes: the hash `archive`.
-- Returns: nothing.
if args.problem then call('HSET', K.archive, 'problem', args.problem) else call('HDEL', K.archive, 'problem') end
