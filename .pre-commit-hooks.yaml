# Both use the cuda-rewrite on PATH. One process sees all files, so a shared header is edited once.
- id: cuda-rewrite
  name: cuda-rewrite
  description: Fails, and prints the diff, where a CUDA kernel has an exact rewrite.
  entry: cuda-rewrite fix -p auto --only-cuda --check
  language: system
  files: \.(cu|cuh|cpp|cc|cxx)$
  require_serial: true
- id: cuda-rewrite-fix
  name: cuda-rewrite (fix)
  description: Applies the exact rewrites of CUDA kernels.
  entry: cuda-rewrite fix -p auto --only-cuda --in-place
  language: system
  files: \.(cu|cuh|cpp|cc|cxx)$
  require_serial: true
