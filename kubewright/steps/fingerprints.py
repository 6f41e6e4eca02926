"""Digests of all that a run's resources are made from, by which `decide` tells that it will change nothing."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kubewright.artifacts import chart_folder
from kubewright.artifacts.sources import Sources
from kubewright.base.files import file_digest
from kubewright.catalog import versions
from kubewright.lifecycle.decision import OF_CLUSTER, OF_NODES
from kubewright.remote.login import users_own
from kubewright.render.addons import own
from kubewright.spec.model import Spec
from kubewright.spec.record import LAYOUT
from kubewright.spec.section import Section

PACKAGE = Path(__file__).parent.parent
#: The code that decides what resources' inputs are.
FOLDERS = ("catalog", "components", "render", "state")
#: Files whose content is no resource's input.
NO_INPUT = ("bundle", "known_hosts", "key_file", "kubeconfig_file", "config", *LAYOUT)


def of(spec: Spec, variables: Mapping[str, str]) -> dict[str, str]:
    """They are of secrets too, so none is shown or stored as it is."""
    code = [sorted((PACKAGE / folder).rglob("*.py")) for folder in FOLDERS]
    own_programs = [versions.artifact(name, "").version for name in versions.OWN]
    secret_files = [file for pool in spec.pools.values() for file in pool.files if file.secret]
    credential = spec.openstack and spec.openstack.application_credential
    logins = [os.environ.get(name) for name in vars(credential).values()] if credential else []
    logins += users_own(spec.ssh).values() if spec.ssh else []
    settings = replace(spec, nodes=(), addons=replace(spec.addons, manifests=()))
    parts = {
        OF_NODES: [
            code,
            own_programs,
            Sources.of(spec).as_json(),
            secret_files,
            variables,
        ],
        OF_CLUSTER: [settings, list(spec.addons.charts), own.bodies(spec), own.secret_values(spec), logins],
    }
    texts = {key: json.dumps(each, default=_plain, sort_keys=True) for key, each in parts.items()}
    return {key: hashlib.sha256(text.encode()).hexdigest() for key, text in texts.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, Section):
        return {key: each for key, each in vars(value).items() if key not in NO_INPUT}
    if isinstance(value, Path):
        return hashlib.sha256(chart_folder.pack(value)).hexdigest() if value.is_dir() else file_digest(value)
    return str(value)
