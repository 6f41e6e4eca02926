"""Looks at and acts on what the machines run on."""
