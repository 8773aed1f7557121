cmocka_dep = dependency('cmocka', required: get_option('tests'), include_type: 'system')
on_cpu = [cpu_backend_dep, declare_dependency(sources: 'fixture.c')]
on_cuda = [cuda_backend_dep, declare_dependency(sources: 'cuda_fixture.c')]
injected_faults = declare_dependency(
  sources: 'faults.c',
  link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=arena_alloc,--wrap=arena_reserve',
)

# test_<name>.c, and what it needs besides the core. It is left out if any of that is missing.
unit_tests = {
  'arena': [],
  'buffer': on_cpu,
  'busy_poll': [server_dep],
  'cgroup': [],
  'cpu_kernels': on_cpu,
  'cpu_streams': on_cpu,
  'cuda_caches': on_cuda,
  'cuda_kernels': on_cuda,
  'dtype': [],
  'expr': [],
  'faults': [cpu_backend_dep, server_dep, injected_faults],
  'file_copy': on_cpu + [engine_dep],
  'lease': [],
  'order': [server_dep],
  'fft_cache': on_cpu,
  'scheduler': on_cpu + [engine_dep],
  'shape': [],
  'text': [],
  'wire': [server_dep],
}

foreach name, needs : unit_tests
  dependencies = [cmocka_dep, core_dep] + needs
  possible = true
  foreach needed : dependencies
    possible = possible and needed.found()
  endforeach
  if possible
    test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: dependencies), timeout: 600)
  endif
endforeach
