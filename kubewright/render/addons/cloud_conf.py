"""`cloud.conf`, which the cloud controller and Cinder's driver share."""

from kubewright.base.errors import Failure
from kubewright.spec.model import Octavia

#: In kube-system, with the keys `cloud.conf` and `ca.crt`.
SECRET = "cloud-config"
FOLDER = "/etc/config"

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"})
Settings = dict[str, str | bool | None]


def render(
    auth_url: str,
    region: str | None,
    interface: str | None,
    credential_id: str,
    credential_secret: str,
    has_ca: bool,
    subnet_id: str,
    floating_network_id: str | None,
    octavia: Octavia,
    has_octavia: bool,
) -> str:
    """`octavia` is as the cloud has it: the flavor by its id, and the provider named even if it is the default."""
    sections: dict[str, Settings] = {
        "Global": {
            "auth-url": auth_url,
            "region": region or None,
            # clouds.yaml may say `publicURL`.
            "os-endpoint-type": interface.removesuffix("URL") if interface else None,
            "application-credential-id": credential_id,
            "application-credential-secret": credential_secret,
            "ca-file": f"{FOLDER}/ca.crt" if has_ca else None,
        },
        "LoadBalancer": _balancers(subnet_id, floating_network_id, octavia) if has_octavia else {"enabled": False},
        "Metadata": {"search-order": "configDrive,metadataService"},
    }
    return "\n".join(
        f"[{name}]\n" + "".join(_line(key, value) for key, value in settings.items() if value is not None)
        for name, settings in sections.items()
    )


def _balancers(subnet_id: str, floating_network_id: str | None, octavia: Octavia) -> Settings:
    return {
        "subnet-id": subnet_id,
        "member-subnet-id": subnet_id,
        "floating-network-id": floating_network_id,
        "internal-lb": floating_network_id is None,
        # Left out, it would be amphora, not the cloud's default.
        "lb-provider": octavia.provider or "",
        # The only method that ovn has.
        "lb-method": "SOURCE_IP_PORT" if octavia.provider == "ovn" else "ROUND_ROBIN",
        "flavor-id": octavia.flavor,
        "availability-zone": octavia.availability_zone,
        # Without one, a dead node keeps its share of the traffic.
        "create-monitor": True,
        "manage-security-groups": False,
    }


def _line(key: str, value: str | bool) -> str:
    if isinstance(value, bool):
        return f"{key} = {str(value).lower()}\n"
    if "\r" in value or "\0" in value:
        raise Failure(f"The {key} for cloud.conf holds a carriage return or a NUL, which it cannot express. Remove it.")
    return f'{key} = "{value.translate(_ESCAPES)}"\n'
