engine_sources += files(
  'enqueue.c',
  'executor.c',
  'frames.c',
  'leases.c',
  'memory.c',
  'placement.c',
  'repeat.c',
  'replay.c',
  'run.c',
  'scheduler.c',
  'spill.c',
  'tiles.c',
)
