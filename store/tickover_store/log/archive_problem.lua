-- Records, for `status`, why the archive cannot go on, or that it can again.
if a.problem then call('HSET', K.archive, 'problem', a.problem) else call('HDEL', K.archive, 'problem') end
