name: gpu-pool
description: A pool of workers in another stack's cluster
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: .venv
