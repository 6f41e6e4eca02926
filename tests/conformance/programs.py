"""Upstream's test suite and the programs that its images hold, built unchanged from a release's Go module."""

from kubewright.artifacts import kubernetes
from kubewright.artifacts.kubernetes import MODULE
from kubewright.artifacts.store import this_arch
from kubewright.base.files import notice, replacing
from kubewright.base.paths import cache_dir

PACKAGES = {
    "e2e.test": f"{MODULE}/test/e2e",
    "kubectl": f"{MODULE}/cmd/kubectl",
    "ginkgo": "github.com/onsi/ginkgo/v2/ginkgo",
    "agnhost": f"{MODULE}/test/images/agnhost",
    "nonewprivs": f"{MODULE}/test/images/nonewprivs",
    "sample-apiserver": "k8s.io/sample-apiserver",
}


def program(name, version):
    if not (path := cache_dir() / "conformance" / version / name).exists():
        notice(f"Building {name} of Kubernetes {version} (once)")
        verb = ("test", "-c", "-vet=off") if name.endswith(".test") else ("build",)
        with replacing(path) as draft:
            kubernetes.build(PACKAGES[name], version, this_arch(), draft, verb)
    return path
