"""Puts the encrypted CAs and keys in the bucket, without which the snapshots there cannot be restored."""

import os
from pathlib import Path

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.files import notice
from kubewright.remote import etcd
from kubewright.state.export import Export
from kubewright.state.records import StoredState
from kubewright.steps.context import Context

EFFECT = "the encrypted CAs and keys are put in the bucket"


def run(args: StoredState, context: Context) -> dict[str, str]:
    state = Export.holding(args.cluster_id, args.stack)
    _store(state.keys_of(args.cluster_id), args, context)
    return {"secrets_provider": state.secrets_provider}


def _store(keys: Export, args: StoredState, context: Context) -> None:
    if keys.has_passphrase and _passphrase_is_empty():
        notice("The stack's passphrase is empty, so its CAs and keys are not put in the bucket.")
        return
    try:
        etcd.agent(context.etcd_members, context.login, "backup-state", arguments=keys.exported)
    except Diagnosis as found:
        raise Diagnosis(
            args.name,
            "backup-not-stored",
            "no etcd member could put the encrypted state in the bucket",
            fix="check `backups.s3` and its keys, and `trusted_cas` if the server's CA is private",
            evidence=found.evidence,
        ) from None


def _passphrase_is_empty() -> bool:
    if os.environ.get("PULUMI_CONFIG_PASSPHRASE"):
        return False
    if file := os.environ.get("PULUMI_CONFIG_PASSPHRASE_FILE"):
        return Path(file).is_file() and not Path(file).read_bytes().strip()
    return "PULUMI_CONFIG_PASSPHRASE" in os.environ
