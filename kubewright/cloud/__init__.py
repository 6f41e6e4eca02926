"""Looks at an OpenStack cloud and decides what to build there. It creates nothing."""
