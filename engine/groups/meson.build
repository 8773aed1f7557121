engine_sources += files(
  'agreement.c',
  'collectives.c',
  'comm_memory.c',
  'group.c',
  'groups.c',
  'pairs.c',
  'rendezvous.c',
)
