cmocka_dep = dependency('cmocka', required: get_option('tests'), include_type: 'system')
on_cpu = [cpu_backend_dep, declare_dependency(sources: 'fixture.c')]
on_graph = on_cpu + [declare_dependency(sources: 'graph_fixture.c')]
on_cuda = [cuda_backend_dep, declare_dependency(sources: 'cuda_fixture.c')]
injected_faults = declare_dependency(
  sources: 'faults.c',
  link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=arena_alloc,--wrap=arena_reserve',
)

# Each test, and what it needs besides the core. It is left out if any of that is missing.
unit_tests = {
  'core/test_arena': [],
  'core/test_buffer': on_cpu,
  'core/test_cgroup': [],
  'core/test_dtype': [],
  'core/test_expr': [],
  'core/test_fft_cache': on_cpu,
  'core/test_lease': [],
  'core/test_lowering': on_graph,
  'core/test_passes': on_graph,
  'core/test_recordings': [],
  'core/test_shape': [],
  'core/test_text': [],
  'engine/test_faults': [cpu_backend_dep, server_dep, injected_faults],
  'engine/test_file_copy': on_cpu + [engine_dep],
  'engine/test_formula': [cpu_backend_dep, server_dep, injected_faults],
  'engine/test_scheduler': on_cpu + [engine_dep],
  'engine/test_value_file': [server_dep],
  'kernels/test_cpu_comm': [cpu_backend_dep],
  'kernels/test_cpu_kernels': on_cpu,
  'kernels/test_cpu_streams': on_cpu,
  'kernels/test_cuda_caches': on_cuda,
  'kernels/test_cuda_chains': on_cuda,
  'kernels/test_cuda_compilations': on_cuda + [declare_dependency(link_args: '-Wl,--wrap=compiler_build')],
  'kernels/test_cuda_decompositions': on_cuda,
  'kernels/test_cuda_kernels': on_cuda,
  'kernels/test_cuda_runtime': on_cuda,
  'kernels/test_kernel_tables': [cpu_backend_dep, declare_dependency(dependencies: cuda_backend_dep)],
  'kernels/test_shim': [shim_dep],
  'server/test_busy_poll': [server_dep],
  'server/test_order': [server_dep],
  'server/test_wire': [server_dep],
}

# These try thousands of cases, one at a time.
sweeps = ['engine/test_faults', 'engine/test_formula', 'core/test_passes']
# These take longer than all the others together, so they start first.
longest = ['engine/test_faults', 'kernels/test_cuda_kernels']

foreach path, needs : unit_tests
  dependencies = [cmocka_dep, core_dep] + needs
  possible = true
  foreach needed : dependencies
    possible = possible and needed.found()
  endforeach
  if possible
    name = path.split('/')[1]
    program = executable(name, path + '.c', dependencies: dependencies)
    test(
      name,
      program,
      suite: path in sweeps ? 'sweeps' : [],
      priority: path in longest ? 1 : 0,
      timeout: 600,
    )
  endif
endforeach
