"""The `openstack` back end: machines as servers in a project."""

from kubewright.components.openstack.machines import OpenStackMachines

__all__ = ["OpenStackMachines"]
