engine_sources += files(
  'collectives.c',
  'pairs.c',
  'shard_join.c',
)
