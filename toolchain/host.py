"""Programs that come from this machine's own package manager."""

from kubewright.scaffold.programs import CONTAINERS, SSH, UPLINK, require

__all__ = ["CONTAINERS", "SSH", "UPLINK", "require"]
