"""Hosts that exist before kubewright comes: machines on a link of their own, with a company's key."""

import secrets
import subprocess
from ipaddress import IPv4Network

from kubewright.backends.local import image
from kubewright.backends.local.site import Site
from kubewright.backends.local.vm import VirtualMachine
from kubewright.base import layout
from kubewright.remote.shell import Shell
from kubewright.render import user_data

USER = "ops"
OWN_KEYS = ("/etc/ssh/", "/var/lib/cloud/")
FIRST_BOOT = r"""
echo {name} | tee /etc/hostname >/proc/sys/kernel/hostname
echo 127.0.0.1 localhost {name} >/etc/hosts
useradd --create-home --password '*' {user}
echo '{user} ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/{user}
mkdir /home/{user}/.ssh
echo '{key}' >/home/{user}/.ssh/authorized_keys
chown -R {user}: /home/{user}
cd /etc/systemd/network
printf '[Match]\nName=en*\n[Network]\nAddress={link}\nGateway={gateway}\nDNS={gateway}\n' >own.network
umask 077
printf %s '{host_key}' >/etc/ssh/ssh_host_ed25519_key
if cd /etc/NetworkManager/system-connections; then
    printf '[connection]\nid=own\ntype=ethernet\n[match]\ninterface-name=en*\n[ipv6]\nmethod=ignore\n' >own.nmconnection
    printf '[ipv4]\nmethod=manual\naddress1={link},{gateway}\ndns={gateway}\n' >>own.nmconnection
    restorecon -R /etc /home
fi
"""


def keygen(path, kind):
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-C", "", "-f", path], check=True)
    return path.read_text(), path.with_suffix(".pub").read_text().strip()


class Yard:
    def __init__(self, folder, name, network, internet=False):
        self.folder, self.site = folder, Site(name, name, IPv4Network(network), internet)
        self.key_file = folder / "login"
        self._key, self._public = keygen(self.key_file, "ed25519")
        self.addresses, self.host_keys = {}, {}

    def __enter__(self):
        self.site.down()
        self.site.up()
        return self

    def __exit__(self, *_):
        self.site.down()

    def _next_address(self, name):
        self.addresses[name] = str(self.site.network[layout.LOCAL_FIRST_NODE + len(self.addresses)])
        return self.addresses[name]

    def boot_virtual(self, name, root):
        """From one of tests/vm/images.py, which run their user data as a script."""
        address, gateway = self._next_address(name), self.site.network[layout.LOCAL_GATEWAY]
        host_key, self.host_keys[name] = keygen(self.folder / f"{name}-host-key", "ed25519")
        link = f"{address}/{self.site.network.prefixlen}"
        script = FIRST_BOOT.format(
            name=name, user=USER, key=self._public, host_key=host_key, link=link, gateway=gateway
        )
        self.site.start_machine(self.site.create_machine(name, root, address, script, virtual=True))

    def boot(self, name, image_name="debian-13"):
        address = self._next_address(name)
        self.host_keys[name] = user_data.public_host_key(seed := secrets.token_hex(32))
        text = user_data.render(
            "cloud-init", hostname=name, login_user=USER, login_key=self._public, host_key_seed=seed
        )
        self.site.start_machine(self.site.create_machine(name, image.ensure(image_name), address, text))

    def host(self, name):
        """As a cluster file lists it."""
        return {"address": self.addresses[name], "host_key": self.host_keys[name]}

    def power_off(self, name):
        self.run(name, "true")
        self.site.machine(name).stop()

    def power_on(self, name):
        self.site.start_machine(self.site.machine(name))
        self.run(name, "true")

    def disk_id(self, name, bastion=None):
        """Empty on a host that kubewright has not claimed, or has cleaned."""
        return self.run(name, f"cat {layout.DISK_ID} 2>/dev/null || true", bastion).strip()

    def private_keys(self, name, bastion=None):
        """The files that hold one, apart from sshd's and cloud-init's."""
        found = "grep -rlsI -D skip -e '^-----BEGIN .*PRIVATE KEY' /etc /var/lib /var/log /opt /root /home /tmp || true"
        return [file for file in self.run(name, found, bastion).split() if not file.startswith(OWN_KEYS)]

    def shell(self, name, bastion=None):
        def target(name, via=None):
            place = {"host": self.addresses[name], "port": 22, "user": USER, "host_key": self.host_keys[name]}
            return {"name": name, **place, "bastion": via and target(via)}

        return Shell(target(name, bastion), {"key": self._key})

    def run(self, name, script, bastion=None):
        """As root. Returns what follows the noise of a login."""
        seconds = 900 if isinstance(self.site.machine(name), VirtualMachine) else 120
        with self.shell(name, bastion) as shell:
            done = shell.connect(seconds, booting=True).run("sh", "-e", stdin=f"echo ---\n{script}".encode())
        return done.stdout.decode().partition("---\n")[2]
