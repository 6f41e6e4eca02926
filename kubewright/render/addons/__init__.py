"""The add-ons' Helm releases, and their values."""
