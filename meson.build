project(
  'arrayd',
  'c',
  version: '0.1.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=c17', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DARRAYD_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wvla',
    '-Wno-missing-field-initializers',
  ),
  language: 'c',
)
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif
root = include_directories('.')

subdir('core')
# Each of these sets <name>_backend_dep, which is not found when its feature is off.
subdir('kernels/cpu')
subdir('kernels/cuda')
if not cpu_backend_dep.found() and not cuda_backend_dep.found()
  error('no backend: install the CUDA toolkit, or FFTW, OpenBLAS and LAPACKE')
endif
subdir('ops')
subdir('engine')
subdir('server')

arrayd = executable(
  'arrayd',
  'server/main.c',
  dependencies: [server_dep, cpu_backend_dep, cuda_backend_dep],
  install: true,
  # Installing strips the build's search path, and the toolkit is seldom on the loader's own.
  install_rpath: cuda_backend_dep.found() ? cuda_library_dir : '',
)
subdir('packaging')

# Clients that stand alone. The tests and the benchmark look for them beside the server.
client_needs = [dependency('libzmq', include_type: 'system'), dependency('threads'), cc.find_library('m')]
load_sources = files('bench/load/calls.c', 'bench/load/connection.c', 'bench/load/main.c', 'bench/load/transfers.c')
executable('arrayd-load', load_sources, dependencies: client_needs)
executable('stream-fft', 'examples/stream_fft.c', dependencies: [client_needs, dependency('libcjson', include_type: 'system')])

# The server with a way to wreck its device, for the test of what happens then.
executable(
  'arrayd-poisonable',
  ['server/main.c', 'tests/service/poison.c'],
  dependencies: [server_dep, cpu_backend_dep, cuda_backend_dep],
  link_args: '-Wl,--wrap=pool_open',
)

subdir('tests/shim')
if shim_dep.found()
  executable('arrayd-shim', 'server/main.c', dependencies: [server_dep, shim_dep])
endif

subdir('tests/unit')
if get_option('fuzz')
  subdir('tests/fuzz')
endif
summary({'cpu': cpu_backend_dep.found(), 'cuda': cuda_backend_dep.found()}, section: 'Backends')
