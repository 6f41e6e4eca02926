"""An etcd member's files."""

from collections.abc import Mapping

from kubewright.base import layout
from kubewright.render import machine_defaults, metrics, units
from kubewright.render.files import File, private
from kubewright.render.view import View

UNIT = "etcd.service"
PKI = f"{layout.PKI}/etcd"
LEAVES = ("etcd/server", "etcd/peer")


def files(view: View) -> list[File]:
    client, peer = (f"https://{view.address}:{port}" for port in (layout.ETCD_PORT, layout.ETCD_PEER_PORT))
    scraped_at = ["127.0.0.1", *([view.address] if view.spec.addons.control_plane_metrics else [])]
    flags = {
        "name": view.node.name,
        "data-dir": "/var/lib/etcd",
        "listen-client-urls": f"https://127.0.0.1:{layout.ETCD_PORT},{client}",
        "advertise-client-urls": client,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "listen-metrics-urls": ",".join(f"http://{address}:{metrics.ETCD_PORT}" for address in scraped_at),
        "cert-file": f"{PKI}/server.crt",
        "key-file": f"{PKI}/server.key",
        "trusted-ca-file": f"{PKI}/ca.crt",
        "client-cert-auth": "true",
        "peer-cert-file": f"{PKI}/peer.crt",
        "peer-key-file": f"{PKI}/peer.key",
        "peer-trusted-ca-file": f"{PKI}/ca.crt",
        "peer-client-cert-auth": "true",
        "tls-min-version": "TLS1.2",
        "watch-progress-notify-interval": "5s",
    }
    if (quota := view.spec.etcd.quota_mib) != layout.ETCD_QUOTA_MIB:
        flags["quota-backend-bytes"] = str(quota << 20)
    for group in (machine_defaults.EMULATED_ETCD, machine_defaults.EMULATED_ETCD_LOAD):
        flags |= machine_defaults.if_emulated(view, group, view.spec.etcd.flags)
    flags |= view.spec.etcd.flags
    # The agent writes that file, once it knows whether this member bootstraps etcd or joins it.
    extra = [f"EnvironmentFile={layout.STATE}/etcd.env", "TimeoutStopSec=15", *machine_defaults.oom_protection(view)]
    extra += machine_defaults.before_its_clients(view)
    return [
        units.service(UNIT, [view.program("etcd")], flags, extra=extra, mode=units.ROOT_ONLY),
        *(view.certificate(name, UNIT) for name in ("etcd/ca", *LEAVES)),
        view.tool("etcd", "etcdctl"),
        view.tool("etcd", "etcdutl"),
    ]


def keys(secrets: Mapping[str, str]) -> list[File]:
    return [private(f"{layout.PKI}/{name}.key", secrets[name], UNIT) for name in LEAVES]
