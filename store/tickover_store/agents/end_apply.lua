-- Records that every agent is in line with the definitions.
-- Takes:   version.
-- Changes: `applying` in `meta`, which is deleted.
-- Returns: nothing.
--include agents/lib/applying
check_version()
call('HDEL', K.meta, 'applying')
