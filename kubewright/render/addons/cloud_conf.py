"""`cloud.conf`, which the cloud controller and Cinder's driver share."""

from kubewright.base.errors import Failure
from kubewright.spec.openstack_keys import CloudConf, Octavia

#: In kube-system, with the keys `cloud.conf` and `ca.crt`.
SECRET = "cloud-config"
FOLDER = "/etc/config"

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"})
Settings = dict[str, str | int | tuple[str, ...] | None]
#: The sections of the cluster file's options. The others are of [LoadBalancer].
_SECTIONS = {
    **dict.fromkeys(("os_endpoint_type", "tls_insecure"), "Global"),
    **dict.fromkeys(("public_network_name", "internal_network_name"), "Networking"),
    **dict.fromkeys(("node_volume_attach_limit", "rescan_on_resize", "ignore_volume_microversion"), "BlockStorage"),
}
_SECONDS = ("monitor_delay", "monitor_timeout")


def render(
    auth_url: str,
    region: str | None,
    credential_id: str,
    credential_secret: str,
    has_ca: bool,
    subnet_id: str,
    floating_network_id: str | None,
    octavia: Octavia,
    has_octavia: bool,
    one_volume_zone: bool,
    options: CloudConf,
) -> str:
    """`octavia` is as the cloud has it: the flavor by its id, and the provider named even if it is the default."""
    sections: dict[str, Settings] = {
        "Global": {
            "auth-url": auth_url,
            "region": region or None,
            "application-credential-id": credential_id,
            "application-credential-secret": credential_secret,
            "ca-file": f"{FOLDER}/ca.crt" if has_ca else None,
        },
        "LoadBalancer": _balancers(subnet_id, floating_network_id, octavia) if has_octavia else {"enabled": False},
        "Metadata": {"search-order": "configDrive,metadataService"},
        "BlockStorage": {"ignore-volume-az": one_volume_zone or None},
        "Networking": {},
    }
    for key, value in vars(options).items():
        section = _SECTIONS.get(key, "LoadBalancer")
        if value is not None and (has_octavia or section != "LoadBalancer"):
            sections[section][key.replace("_", "-")] = f"{value}s" if key in _SECONDS else value
    texts = {name: "".join(_lines(*each) for each in settings.items()) for name, settings in sections.items()}
    return "\n".join(f"[{name}]\n{text}" for name, text in texts.items() if text)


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
        "manage-security-groups": False,
    }


def _lines(key: str, value: str | int | tuple[str, ...] | None) -> str:
    if value is None or isinstance(value, tuple):
        return "".join(_lines(key, each) for each in value or ())
    if isinstance(value, int):
        return f"{key} = {str(value).lower()}\n"
    if "\r" in value or "\0" in value:
        raise Failure(f"The {key} for cloud.conf holds a carriage return or a NUL, which it cannot express. Remove it.")
    return f'{key} = "{value.translate(_ESCAPES)}"\n'
