"""kubeconfig files."""

import base64
from collections.abc import Mapping

from kubewright.base import layout
from kubewright.render.files import structured


def by_path(port: int, certificate: str, key: str) -> str:
    """For a node. Paths, since a client keeps inline data for good, and these files are renewed."""
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": layout.SERVER_TRUST}
    return _render("default", "default", cluster, {"client-certificate": certificate, "client-key": key})


def of_webhook(port: int) -> str:
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": layout.CLIENT_TRUST}
    return _render("default", "default", cluster, {})


def inline(name: str, user: str, endpoint: str, ca: str, certificate: str, key: str) -> str:
    cluster = {"server": endpoint, "certificate-authority-data": _encoded(ca)}
    credential = {"client-certificate-data": _encoded(certificate), "client-key-data": _encoded(key)}
    return _render(name, f"{user}@{name}", cluster, credential)


def _encoded(pem: str) -> str:
    return base64.b64encode(pem.encode()).decode()


def _render(name: str, user: str, cluster: Mapping[str, str], credential: Mapping[str, str]) -> str:
    return structured(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": user, "user": credential}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": user}}],
        }
    )
