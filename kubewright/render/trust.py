"""How a node reaches the company's servers: its private CAs and its proxy."""

from kubewright.render.files import File
from kubewright.render.view import View
from kubewright.spec.model import Spec


def files(spec: Spec, folder: str, *units: str) -> list[File]:
    return [File(f"{folder}/{index}.crt", path.read_text(), units) for index, path in enumerate(spec.trusted_cas)]


def environment(view: View, folder: str) -> dict[str, str]:
    cas = {"SSL_CERT_DIR": f"{folder}:/etc/ssl/certs:/etc/pki/tls/certs"}
    spec, proxy = view.spec, view.spec.proxy
    if proxy is None:
        return cas
    own = [spec.network.nodes, view.address, *view.controllers.values(), view.api_address, spec.api.dns_name]
    cluster = [spec.network.pods, spec.network.services, ".svc", f".{spec.kubernetes.cluster_domain}"]
    direct = dict.fromkeys(str(each) for each in ["localhost", "127.0.0.0/8", *own, *cluster, *proxy.no_proxy] if each)
    chosen = {"HTTP_PROXY": proxy.http, "HTTPS_PROXY": proxy.https or proxy.http, "NO_PROXY": ",".join(direct)}
    return cas | {name: value for name, value in chosen.items() if value}
