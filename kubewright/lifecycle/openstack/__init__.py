"""What to build in an OpenStack project, given the cloud's answers."""
