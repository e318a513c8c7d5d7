-- Does nothing but what every script does first: refuse a store that is missing or of a newer format.
return call('HGET', K.meta, 'version')
