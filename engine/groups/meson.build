engine_sources += files(
  'agreement.c',
  'collectives.c',
  'group.c',
  'groups.c',
  'pairs.c',
  'rendezvous.c',
)
