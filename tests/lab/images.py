"""The root directories that only tests need: the cloud's own, and a node image in the manner of Flatcar."""

from pathlib import Path

from kubewright.backends.local import image

FLATCAR_FILES = Path(__file__).parent / "flatcar"

# The python3-* libraries alone: the service packages would configure themselves through debconf and dbconfig.
_CLOUD_PACKAGES = """
    python3-keystone python3-glance python3-placement python3-nova python3-neutron python3-octavia python3-cinder
    python3-ovn-octavia-provider python3-openstackclient python3-openstacksdk python3-octaviaclient
    python3-pymysql python3-memcache memcached mariadb-server rabbitmq-server uwsgi-core uwsgi-plugin-python3
    openvswitch-switch ovn-central ovn-host systemd-container genisoimage libarchive-tools qemu-utils
    iproute2 nftables ethtool iputils-ping curl procps sudo util-linux mount tcpdump openssl
"""
_UNPACKED = " ".join(f"{name}-common {name}-api" for name in ("nova", "neutron", "glance", "cinder"))

CONTROL_PLANE = image.Recipe(
    "openstack-lab",
    "trixie",
    tuple(_CLOUD_PACKAGES.split()),
    commands=(
        # Server scripts and paste files come only with the service packages, so unpack those without installing them.
        "mkdir /tmp/debs /opt/unpacked",
        "cd /tmp/debs",
        "apt-get update",
        f"apt-get download {_UNPACKED}",
        'for deb in *.deb; do dpkg -x "$deb" /opt/unpacked; done',
        "cp --update=none /opt/unpacked/usr/bin/* /usr/bin/",
        "rm -r /tmp/debs /var/lib/apt/lists/*",
    ),
)

FLATCAR_LIKE = image.Recipe(
    "flatcar-like",
    "trixie",
    (*image.NODE_PACKAGES, "libnss-myhostname"),
    {f"/{file.relative_to(FLATCAR_FILES)}": file.read_text() for file in FLATCAR_FILES.rglob("*") if file.is_file()},
    (
        # The program alone: its package would bring an initramfs generator.
        "mkdir /tmp/debs",
        "cd /tmp/debs",
        "apt-get update",
        "apt-get download ignition",
        "dpkg -x ignition_*.deb .",
        'install "$(find . -type f -name ignition -size +1M)" /usr/lib/ignition/bin/ignition',
        "cd /",
        "chmod 755 /usr/lib/ignition/bin/setfiles",
        "chmod 440 /etc/sudoers.d/core",
        "useradd --create-home --uid 500 --shell /bin/bash --password '*' core",
        "systemctl --root=/ enable read-only-usr.service ignition.service sshd-keygen.service",
        *image.NODE_COMMANDS,
        "rm -rf /tmp/debs /etc/debian_version /etc/apt /etc/dpkg /usr/lib/apt /var/lib/apt /var/lib/dpkg",
        "rm -f /usr/bin/apt /usr/bin/apt-* /usr/bin/dpkg* /usr/sbin/dpkg* /usr/bin/openssl /usr/bin/perl*",
        "hash -r",
        "for program in python3 openssl cloud-init apt-get dpkg; do if command -v $program; then exit 1; fi; done",
    ),
)


def flatcar_like() -> Path:
    """Ignition, a read-only /usr, and no Python, openssl, cloud-init or package manager."""
    return image.build(FLATCAR_LIKE)


def control_plane() -> Path:
    return image.build(CONTROL_PLANE)


def guests() -> dict[str, Path]:
    """What the lab's servers can boot."""
    return {name: image.ensure(name) for name in image.RECIPES} | {FLATCAR_LIKE.name: flatcar_like()}
