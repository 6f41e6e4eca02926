"""Turns a Pulumi preview into a report that a reviewer can read."""
