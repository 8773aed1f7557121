engine_sources += files(
  'agreement.c',
  'comm_memory.c',
  'group.c',
  'groups.c',
  'rendezvous.c',
)
