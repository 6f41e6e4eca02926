"""Add-ons as Helm releases: which there are, and their values."""
