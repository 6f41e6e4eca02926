"""A cluster file for each back end, and a made-up cloud."""

from ipaddress import IPv4Network

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from kubewright.state.cloud import CloudFacts, Flavor, Image, Network, Site

BACK_ENDS = ["local", "ssh", "openstack"]
CLOUD = CloudFacts(
    "project",
    site=Site(IPv4Network("10.0.0.0/24"), Network("ext", "public")),
    images={"debian-13": Image("d13", "debian-13"), "flatcar": Image("fc", "flatcar")},
    flavors=[Flavor("s", "small", 1, 2048, 20)],
)


def key(seed):
    return ed25519.Ed25519PrivateKey.from_private_bytes(bytes([seed]) * 32)


def host_key(seed):
    formats = (serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    return key(seed).public_key().public_bytes(*formats).decode()


def cluster_file(back_end, workers=(1, 2), control=None, controllers=(1, 2, 3), **sections):
    def host(number):
        return {"address": f"192.0.2.{number}", "host_key": host_key(number)}

    def pool(role, keys, first):
        if back_end == "ssh":
            return {"role": role, "hosts": {str(each): host(first + each) for each in keys}}
        flavor = {"flavor": "small"} if back_end == "openstack" else {}
        return {"role": role, "nodes": [str(each) for each in keys], **flavor}

    settings = {
        "local": {},
        "ssh": {"user": "ops", "key_file": "id", "known_hosts": "known_hosts", "vip": "192.0.2.5", "bastion": host(2)},
        "openstack": {"external_network": "public", "image": "debian-13"},
    }
    pools = {"control": pool("control-plane", controllers, 10) | (control or {}), "work": pool("worker", workers, 20)}
    return {back_end: settings[back_end], "pools": pools, **sections}
