name: shop
description: A cluster among a program's own resources
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: .venv
