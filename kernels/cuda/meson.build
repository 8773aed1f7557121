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
    '../../core/device/poisson.h',
    'fft/butterflies.cuh',
    'fft/cluster.cuh',
    'fft/fft_chain.cuh',
    'fft/stockham.cuh',
    'linalg/items.cuh',
    'linalg/matrix_run.cuh',
    'linalg/medium_cholesky.cuh',
    'linalg/pivots.cuh',
    'linalg/reflections.cuh',
    'linalg/rotations.cuh',
    'linalg/schur.cuh',
    'linalg/small.cuh',
    'linalg/small_cholesky.cuh',
    'linalg/small_determinant.cuh',
    'linalg/small_eig.cuh',
    'linalg/small_eigh.cuh',
    'linalg/small_inverse.cuh',
    'linalg/small_lu.cuh',
    'linalg/small_pivoting.cuh',
    'linalg/small_product.cuh',
    'linalg/small_qr.cuh',
    'linalg/small_solve.cuh',
    'linalg/small_svd.cuh',
    'linalg/small_system.cuh',
    'linalg/small_triangular.cuh',
    'linalg/split_cholesky.cuh',
    'linalg/substitute.cuh',
    'linalg/team.cuh',
    'linalg/team_arguments.h',
    'map/map.cuh',
    'map/map_tiled.cuh',
    'map/transpose.cuh',
    'order/keys.cuh',
    'order/network.cuh',
    'order/order_arguments.h',
    'order/radix_sort.cuh',
    'order/select.cuh',
    'order/short_sort.cuh',
    'order/sort.cuh',
    'order/tiny_sort.cuh',
    'pairwise/pairwise.cuh',
    'pairwise/pairwise_centred.cuh',
    'pairwise/pairwise_direct.cuh',
    'pairwise/pairwise_gram.cuh',
    'reduce/reduce.cuh',
    'reduce/reducers.cuh',
    'reduce/row_map.cuh',
    'reduce/scan.cuh',
    'reduce/scatter.cuh',
    'reduce/segment.cuh',
    'reduce/segment_blocks.cuh',
    'reduce/segment_columns.cuh',
    'runtime/arguments.h',
    'runtime/complex.cuh',
    'runtime/expression.cuh',
    'runtime/lanes.cuh',
    'runtime/overlap.cuh',
    'runtime/real.cuh',
    'runtime/types.cuh',
  )
  cuda_embedded = custom_target(
    'embedded.c',
    input: ['runtime/embed.py', cuda_device_sources],
    output: 'embedded.c',
    command: [find_program('python3'), '@INPUT0@', '@OUTPUT@', cuda_device_sources],
  )
  cuda_sources = files(
    'cuda_backend.c',
    'fft/fft.c',
    'fft/fft_chain.c',
    'fft/radices.c',
    'fft/spread_fft.c',
    'linalg/blas.c',
    'linalg/cholesky.c',
    'linalg/decomposition.c',
    'linalg/libraries.c',
    'linalg/lu.c',
    'linalg/small.c',
    'linalg/small_decomposition.c',
    'linalg/small_product.c',
    'linalg/split_cholesky.c',
    'linalg/substitute.c',
    'map/map.c',
    'map/transpose.c',
    'order/select.c',
    'order/sort.c',
    'pairwise/pairwise.c',
    'reduce/reduce.c',
    'reduce/row_map.c',
    'reduce/row_source.c',
    'reduce/scan.c',
    'reduce/scatter.c',
    'reduce/segment.c',
    'runtime/comm.c',
    'runtime/compilation.c',
    'runtime/compiler.c',
    'runtime/device.c',
    'runtime/disk_cache.c',
    'runtime/disposal.c',
    'runtime/export.c',
    'runtime/kernel_cache.c',
    'runtime/launcher.c',
    'runtime/layout.c',
    'runtime/memory.c',
    'runtime/peer_wait.c',
    'runtime/peers.c',
    'runtime/recording.c',
    'runtime/status.c',
    'runtime/stream.c',
    'runtime/variant.c',
  )
  cuda_backend_library = static_library(
    'cuda_backend',
    [cuda_sources, cuda_embedded],
    dependencies: [core_dep, cuda_toolkit_dep],
    implicit_include_directories: false,
  )
  cuda_backend_dep = declare_dependency(
    compile_args: '-DHAVE_CUDA',
    link_with: cuda_backend_library,
    dependencies: [core_dep, cuda_toolkit_dep],
  )
endif
