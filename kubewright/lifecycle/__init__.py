"""Decides what a run does. Nothing here reads or changes anything."""
