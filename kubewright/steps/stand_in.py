"""A program's flags and files as kubewright renders them for a node, with a throwaway key in place of the cluster's."""

import functools
import re
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from kubewright.render import control_plane, etcd, node
from kubewright.render.view import View
from kubewright.spec.addon_keys import Addons
from kubewright.spec.flags import PROGRAMS
from kubewright.spec.model import Artifacts, Spec

#: For documentation, so that it is nobody's. Kubernetes refuses loopback as a node's address.
ADDRESS = "192.0.2.1"


def unit(spec: Spec, pool: str, program: str) -> tuple[dict[str, str], dict[str, bytes]]:
    certificate, key = _credential()
    # These sections mean nothing to these programs, and may have problems.
    spec = replace(spec, addons=Addons(), artifacts=Artifacts(), registries={}, trusted_cas=(), proxy=None)
    member = next(each for each in spec.nodes if each.pool == pool)
    facts = {"cgroup": 2, "container": spec.in_containers, "resolv_conf": "/etc/resolv.conf"}
    servers = {member.name: ADDRESS}
    view = View(spec, member, ADDRESS, facts, servers, servers, ADDRESS, None, defaultdict(lambda: certificate))
    files = [*etcd.files(view), *etcd.keys(defaultdict(lambda: key))] if program == "etcd" else node.files(view)
    if program in PROGRAMS:
        files += [*control_plane.files(view), *control_plane.keys(defaultdict(lambda: key), [("key1", key)])]
    texts = {file.path: file.content for file in files if isinstance(file.content, str) and not file.link}
    service = next(text for path, text in texts.items() if path.endswith(f"/{program}.service"))
    words = (_unquoted(word).partition("=") for word in re.findall(r'^  ("?--\S.*?)(?: \\)?$', service, re.MULTILINE))
    return {name[2:]: value for name, _, value in words}, {path: text.encode() for path, text in texts.items()}


def _unquoted(word: str) -> str:
    """Undoes `units.word`."""
    plain = word.strip('"').replace("$$", "$").replace("%%", "%")
    return re.sub(r"\\x([0-9a-f]{2})", lambda found: chr(int(found[1], 16)), plain)


@functools.cache
def _credential() -> tuple[str, str]:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=stand-in")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    return (
        builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM).decode(),
        key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode(),
    )
