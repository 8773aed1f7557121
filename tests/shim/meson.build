# Linked into a program, it puts several GPUs under the CUDA backend: see shim.h.
shim_dep = dependency('', required: false)
if cuda_backend_dep.found() and cpu_backend_dep.found()
  shim_sources = files(
    'devices.c',
    'fft.c',
    'kernels.c',
    'linalg.c',
    'memory.c',
    'nccl.c',
    'owners.c',
    'shim.c',
    'streams.c',
  )
  shim_wrappers = custom_target(
    'shim_wrappers',
    input: ['wrap.py', cuda_backend_library, shim_sources],
    output: ['routines.c', 'wrap.options'],
    command: [find_program('python3'), '@INPUT0@', '@INPUT1@', cuda_include, '@OUTPUT@', shim_sources],
  )
  shim_dep = declare_dependency(
    link_whole: static_library(
      'shim',
      [shim_sources, shim_wrappers[0]],
      dependencies: [core_dep, cuda_toolkit_dep],
      implicit_include_directories: false,
    ),
    link_args: '-Wl,@' + shim_wrappers[1].full_path(),
    dependencies: [cpu_backend_dep, cuda_backend_dep],
  )
endif
