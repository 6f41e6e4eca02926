"""`make chaos`: random changes to a local cluster, each met by a fault. The next `up` must converge."""
