cuda_root = get_option('toolkit')
cuda_include = cuda_root / 'include'
cuda_library_dir = cuda_root / 'lib64'

# Not libcuda: the runtime loads the driver itself, so the server starts on a machine without one.
cuda_libraries = []
cuda_found = cc.has_header('nvrtc.h', args: '-I' + cuda_include, required: get_option('cuda'))

# NCCL is no part of the toolkit. NVIDIA's packages put it in the system's directories, which the
# compiler and find_library search after the toolkit's.
if cuda_found
  nccl_version = 'none'
  if cc.has_header('nccl.h', args: '-I' + cuda_include)
    nccl_header = {'prefix': '#include <nccl.h>', 'args': '-I' + cuda_include}
    nccl_version = cc.get_define('NCCL_MAJOR', kwargs: nccl_header) + '.' + cc.get_define('NCCL_MINOR', kwargs: nccl_header)
  endif
  cuda_found = nccl_version != 'none' and nccl_version.version_compare('>= 2.28')
  nccl_advice = 'the CUDA backend needs NCCL 2.28 or later, and found @0@. Install NVIDIA\'s libnccl2 and libnccl-dev, then delete @1@ and build again'.format(nccl_version, meson.project_build_root())
  if not cuda_found and get_option('cuda').enabled()
    error(nccl_advice)
  elif not cuda_found
    warning('building WITHOUT GPU support: ' + nccl_advice)
  endif
endif

foreach name : cuda_found ? ['cudart', 'nvrtc', 'cufft', 'cublas', 'cusolver', 'nccl'] : []
  cuda_libraries += cc.find_library(name, dirs: cuda_library_dir, required: get_option('cuda'))
  cuda_found = cuda_found and cuda_libraries[-1].found()
endforeach

cuda_backend_dep = dependency('', required: false)
if cuda_found
  cuda_toolkit_dep = declare_dependency(
    compile_args: ['-isystem' + cuda_include],
    link_args: ['-Wl,-rpath,' + cuda_library_dir],
    dependencies: cuda_libraries,
  )
  cuda_device_sources = files(
    'device/arguments.h',
    'device/column_fft.cuh',
    'device/complex.cuh',
    'device/expression.cuh',
    'device/lanes.cuh',
    'device/map.cuh',
    'device/map_tiled.cuh',
    'device/pairwise.cuh',
    'device/pairwise_centred.cuh',
    'device/pairwise_direct.cuh',
    'device/pairwise_gram.cuh',
    'device/real.cuh',
    'device/reduce.cuh',
    'device/reducers.cuh',
    'device/scan.cuh',
    'device/scatter.cuh',
    'device/segment.cuh',
    'device/segment_blocks.cuh',
    'device/segment_columns.cuh',
    'device/small.cuh',
    'device/small_cholesky.cuh',
    'device/small_inverse.cuh',
    'device/split_cholesky.cuh',
    'device/substitute.cuh',
    'device/transpose.cuh',
    'device/types.cuh',
  )
  cuda_embedded = custom_target(
    'embedded.c',
    input: ['embed.py', cuda_device_sources],
    output: 'embedded.c',
    command: [find_program('python3'), '@INPUT0@', '@OUTPUT@', cuda_device_sources],
  )
  cuda_sources = files(
    'blas.c',
    'cholesky.c',
    'column_fft.c',
    'comm.c',
    'compiler.c',
    'cuda_backend.c',
    'device.c',
    'disk_cache.c',
    'fft.c',
    'kernel_cache.c',
    'launcher.c',
    'layout.c',
    'libraries.c',
    'lu.c',
    'map.c',
    'memory.c',
    'pairwise.c',
    'reduce.c',
    'scan.c',
    'scatter.c',
    'segment.c',
    'small.c',
    'split_cholesky.c',
    'spread_fft.c',
    'status.c',
    'stream.c',
    'substitute.c',
    'transpose.c',
    'variant.c',
  )
  cuda_backend_dep = declare_dependency(
    compile_args: '-DHAVE_CUDA',
    link_with: static_library(
      'cuda_backend',
      [cuda_sources, cuda_embedded],
      dependencies: [core_dep, cuda_toolkit_dep],
      implicit_include_directories: false,
    ),
    dependencies: [core_dep, cuda_toolkit_dep],
  )
endif
