-- A projector says that it lives.
call('HSET', K.meta, 'projector', now)
