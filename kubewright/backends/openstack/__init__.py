"""An OpenStack project."""
