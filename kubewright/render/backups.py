"""An etcd member's scheduled snapshots."""

from collections.abc import Mapping

from kubewright.base import layout
from kubewright.render import trust, units
from kubewright.render.files import File, private, structured
from kubewright.render.view import View
from kubewright.spec.model import Spec

SERVICE, TIMER = "kubewright-backup.service", "kubewright-backup.timer"
CAS = f"{layout.SETTINGS}/backups-cas"


def files(view: View) -> list[File]:
    backups = view.spec.backups
    settings: dict[str, object] = {"keep": backups.keep}
    if s3 := backups.s3:
        folder = f"{s3.folder or view.spec.name}/{view.node.name}/"
        place = {"endpoint": s3.endpoint, "bucket": s3.bucket, "region": s3.region, "folder": folder}
        settings["s3"] = {**place, "environment": trust.environment(view, CAS)}
    command = " ".join(map(units.word, [*view.agent("backup"), "scheduled"]))
    return [
        File(f"{layout.SETTINGS}/backups.json", structured(settings)),
        File(f"{units.FOLDER}/{SERVICE}", f"[Service]\nType=oneshot\nNice=10\nExecStart={command}\n"),
        File(f"{units.FOLDER}/{TIMER}", _timer(backups.every_minutes), (TIMER,)),
        *(trust.files(view.spec, CAS) if s3 else ()),
    ]


def keys(spec: Spec, variables: Mapping[str, str]) -> list[File]:
    if not (s3 := spec.backups.s3):
        return []
    login = {"AccessKeyID": variables[s3.access_key_env], "SecretAccessKey": variables[s3.secret_key_env]}
    return [private(f"{layout.SETTINGS}/backups-login.json", structured(login))]


def _timer(minutes: int) -> str:
    """The first snapshot comes soon, or a machine that reboots often would never take one."""
    return f"""[Unit]
Description=etcd snapshots, run by kubewright

[Timer]
OnActiveSec={min(minutes, 10)}min
OnUnitActiveSec={minutes}min
AccuracySec=1s

[Install]
WantedBy=timers.target
"""
