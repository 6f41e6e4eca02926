"""Which versions, charts and ports a cluster has. It fetches nothing."""
