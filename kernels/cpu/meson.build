cpu_libraries = []
cpu_found = true
foreach name : ['fftw3', 'fftw3f', 'openblas', 'lapacke']
  cpu_libraries += dependency(name, required: get_option('cpu'), include_type: 'system')
  cpu_found = cpu_found and cpu_libraries[-1].found()
endforeach

cpu_backend_dep = dependency('', required: false)
if cpu_found
  cpu_sources = files(
    'accumulator.c',
    'block.c',
    'comm.c',
    'cpu_backend.c',
    'decomposition.c',
    'export.c',
    'fft.c',
    'fft_chain.c',
    'functions.c',
    'functions_complex.c',
    'functions_integer.c',
    'functions_real.c',
    'linalg.c',
    'map.c',
    'memory.c',
    'mesh.c',
    'order.c',
    'pairwise.c',
    'product.c',
    'reduce.c',
    'row_map.c',
    'small.c',
    'small_solve.c',
    'spread_fft.c',
    'stream.c',
    'walk.c',
  )
  cpu_backend_dep = declare_dependency(
    compile_args: '-DHAVE_CPU',
    link_with: static_library('cpu_backend', cpu_sources, dependencies: [core_dep, cpu_libraries]),
    dependencies: core_dep,
  )
endif
