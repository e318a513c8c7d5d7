-- The keys that belong to one task alone.
local function keys_of(id)
  return {K.task(id), K.journal(id), K.mail(id), K.bound(id), K.steps(id), K.children(id), K.deltas(id)}
end
