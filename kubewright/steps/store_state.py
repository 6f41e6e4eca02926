"""Puts the encrypted CAs and keys in the bucket, without which the snapshots there cannot be restored."""

import os
import sys
from pathlib import Path
from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.live.saved_state import State
from kubewright.remote import members, roster


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> dict[str, str]:
    state = State.holding(arguments["owner"], arguments["stack"])
    _store(state.keys_of(arguments["owner"]).exported, arguments, secrets)
    return {"secrets_provider": state.secrets_provider}


def _store(keys: dict[str, Any], arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    if keys["deployment"]["secrets_providers"]["type"] == "passphrase" and _passphrase_is_empty():
        print("The stack's passphrase is empty, so its CAs and keys are not put in the bucket.", file=sys.stderr)
        return
    try:
        with members.answering(roster.etcd_members(arguments["owner"]), secrets, "backup-state", arguments=keys):
            return
    except Diagnosis as found:
        raise Diagnosis(
            arguments["name"],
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
