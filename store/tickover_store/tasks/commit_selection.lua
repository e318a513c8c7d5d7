-- Makes a staged selection an operation, which from now on is finished even if its caller dies.
-- Takes:   id, count, action (cancel or requeue), states (those in which to act), message, fresh, filter (JSON).
-- Changes: `bulk` and `cancelling`. Logs bulk.cancelled or bulk.requeued.
-- Returns: nothing.
--include tasks/lib/selections
if call('ZCARD', K.selection(args.id)) ~= args.count then
  refuse('Refused', 'The list of tasks expired before it was whole, so nothing was changed. Run it again.')
end
call('PERSIST', K.selection(args.id))
if args.action == 'cancel' then call('SADD', K.cancelling, args.id) end
save_operation({kind = 'selection', id = args.id, action = args.action, states = args.states, message = args.message,
  fresh = args.fresh, attended = now + ATTENDED_MS})
emit(args.action == 'cancel' and 'bulk.cancelled' or 'bulk.requeued', nil, nil, {count = args.count, fresh = args.fresh},
  {filter = args.filter})
