"""A real OpenStack for tests, in namespaces of its own. See docs/lab.md."""
