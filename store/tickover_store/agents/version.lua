-- Does only what every script does first: refuse a store that is missing or of a newer format.
-- Takes:   nothing.
-- Changes: nothing.
-- Returns: the version of the definitions.
return call('HGET', K.meta, 'version')
