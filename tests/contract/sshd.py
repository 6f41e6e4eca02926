"""OpenSSH's server on loopback. Its accounts exist in a mount namespace of its own."""

import socket
import subprocess
import time
from contextlib import contextmanager

from kubewright.artifacts import conda

# Not Debian's package, whose installation would start a server on port 22.
OPENSSH = "openssh==10.5p1"
# All of /etc: a mount on one file ends when a package that is installed meanwhile replaces that file.
START = """
mount --bind etc /etc
[ -d /var/empty ] || { mount -t tmpfs var /var && mkdir -m 755 /var/empty; }
exec "$@"
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(folder, more=str):
    """`more` gives further settings, once the keys exist."""
    programs, port = conda.environment(OPENSSH) / "bin", free_port()
    for name, kind in {"host": "ed25519", "rsa": "rsa", "login": "ed25519", "other": "ed25519"}.items():
        subprocess.run([programs / "ssh-keygen", "-q", "-N", "", "-t", kind, "-f", folder / name], check=True)
    (folder / "etc").mkdir()
    (folder / "etc/passwd").write_text(f"tester:*:0:0::{folder}:/bin/sh\nsshd:*:65534:65534::/var/empty:/bin/false\n")
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/rsa\nHostKey {folder}/host\nPidFile none\n"
        f"AuthorizedKeysFile {folder}/login.pub\nAuthenticationMethods publickey\nStrictModes no\n"
        "AcceptEnv ALLOWED\nMaxStartups 100\nPerSourcePenalties no\n" + more()
    )
    log = folder / "sshd.log"
    log.touch()
    command = [programs / "sshd", "-D", "-f", folder / "sshd_config", "-E", log]
    server = subprocess.Popen(["unshare", "--mount", "sh", "-ec", START, "-", *command], cwd=folder)
    try:
        while "Server listening" not in log.read_text():
            assert server.poll() is None, f"sshd did not start (it needs root): {log.read_text()}"
            time.sleep(0.05)
        yield port
    finally:
        server.terminate()
        server.wait()
