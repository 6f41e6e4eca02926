"""CustomResourceDefinitions that are applied beside a Helm release, so that they are upgraded and never deleted."""

import io
import tarfile
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import PurePosixPath

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote.api import FIELD_MANAGER, Api, Object, holds, until

PATH = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def split(chart: bytes, groups: Iterable[str]) -> tuple[bytes, dict[str, bytes]]:
    """The chart without its `crds/`, and those of these groups by name. Their files are named `<group>_<plural>`."""
    found, packed = {}, io.BytesIO()
    with (
        tarfile.open(fileobj=io.BytesIO(chart)) as source,
        tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as target,
    ):
        for member in source:
            path, file = PurePosixPath(member.name), source.extractfile(member)
            group, _, plural = path.stem.partition("_")
            if path.parent.name != "crds":
                target.addfile(member, file)
            elif file and group in groups and "_" not in plural:
                found[f"{plural}.{group}"] = file.read()
    return packed.getvalue(), found


def apply(api: Api, release: str, texts: Mapping[str, bytes], needed: Mapping[str, str]) -> None:
    """Those that someone else installed stay as they are. `needed` has the version that each must then serve."""
    theirs = {name: live for name in texts if (live := api.get(f"{PATH}/{name}")) and not _is_ours(live)}
    lacking = [
        f"{name} does not serve {version}"
        for name, version in needed.items()
        if name in theirs and not any(it["name"] == version and it["served"] for it in theirs[name]["spec"]["versions"])
    ]
    if lacking:
        raise Diagnosis(
            release,
            "addon-refused",
            "the cluster has definitions of someone else's that are too old for it, and they were left untouched",
            fix="upgrade them with whatever installed them, or switch this add-on off; then run `pulumi up` again",
            evidence="\n".join(lacking),
        )
    if own := b"\n---\n".join(text for name, text in texts.items() if name not in theirs):
        options = ("--server-side", f"--field-manager={FIELD_MANAGER}", "--validate=false", "--filename=-")
        status, said = api.kubectl("apply", *options, stdin=own, waits=60)
        if status:
            raise api.refused(f"the API refused the definitions of {release}", said)
    await_served(api, release, texts)


def await_served(api: Api, release: str, names: Iterable[str]) -> None:
    def is_served(name: str) -> bool:
        return holds(api.get(f"{PATH}/{name}"), "Established")

    for name in names:
        if not until(60, partial(is_served, name)):
            fix = f"see `kubectl describe crd {name}`, then run `pulumi up` again"
            raise Diagnosis(release, "addon-not-ready", f"the API does not serve {name}", fix=fix)


def _is_ours(definition: Object) -> bool:
    writers = definition["metadata"].get("managedFields", [])
    return {each["manager"] for each in writers if "f:spec" in each.get("fieldsV1", {})} == {FIELD_MANAGER}
