name: kubewright
description: A Kubernetes cluster from config/<stack>.yaml
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: .venv
