"""What `kubewright reconcile` does next. `decide` has the last word on each order."""
