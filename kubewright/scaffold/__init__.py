"""A new project: what `kubewright init` asks and writes, and what its operator's machine needs."""
