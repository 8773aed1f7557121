# fuzz_<name>.c, whose first inputs are in seeds/<name>.
foreach name : ['bundle', 'call', 'form', 'formula', 'message', 'npy', 'query', 'tokens']
  executable(
    'fuzz_' + name,
    ['fuzz.c', 'fuzz_' + name + '.c'],
    dependencies: [server_dep, name == 'form' ? cpu_backend_dep : []],
    link_args: '-fsanitize=fuzzer',
  )
endforeach
