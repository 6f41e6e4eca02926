"""Keeps a cluster to one default StorageClass and one default IngressClass."""

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote.api import Api

_KINDS = {
    "StorageClass": ("/apis/storage.k8s.io/v1/storageclasses", "storageclass.kubernetes.io/is-default-class"),
    "IngressClass": ("/apis/networking.k8s.io/v1/ingressclasses", "ingressclass.kubernetes.io/is-default-class"),
}


def refuse_second_default(api: Api, release: str, kind: str, setting: str) -> None:
    """Kubernetes takes the newest of several defaults, so ours would silently take the place of the user's."""
    path, annotation = _KINDS[kind]
    notes = {each["metadata"]["name"]: each["metadata"].get("annotations", {}) for each in api.get(path)["items"]}
    defaults = {
        name: its.get("meta.helm.sh/release-name") for name, its in notes.items() if its.get(annotation) == "true"
    }
    if defaults and release not in defaults.values():
        raise Diagnosis(
            release,
            "addon-refused",
            f"the cluster's default {kind} is {', '.join(defaults)} already, so nothing was changed",
            fix=f"keep that one with `{setting}: false` under `addons.values.{release}`, or remove its annotation"
            f" {annotation}; then run `pulumi up` again",
        )
