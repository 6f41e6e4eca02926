"""`kubewright reconcile`: observes, plans, and acts through Pulumi."""
