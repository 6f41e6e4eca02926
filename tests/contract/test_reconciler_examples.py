"""The reconciler's alert rules and systemd unit, by the programs that will read them."""

import re
import subprocess

import yaml
from prometheus_client import generate_latest

from kubewright.artifacts import debian
from kubewright.artifacts.store import this_arch
from kubewright.live.reconciler.metrics import Metrics
from tests.support.stack import BIN, CHECKOUT

EXAMPLES = CHECKOUT / "examples" / "reconcile"


def test_promtool_takes_the_rules_and_one_fires(tmp_path):
    promtool = debian.extracted("promtool", this_arch()) / "usr/bin/promtool"
    subprocess.run([promtool, "check", "rules", EXAMPLES / "alerts.yml"], check=True)
    fired = {"exp_labels": {"severity": "critical"}}
    fired["exp_annotations"] = {"summary": "The cluster needs a person. `kubewright status` says why."}
    cases = [
        {"alertname": "KubewrightReconcilerHoldsBack", "eval_time": time, "exp_alerts": alerts}
        for time, alerts in (("20m", []), ("40m", [fired]))
    ]
    series = [{"series": "kubewright_reconcile_held", "values": "1x60"}]
    test = {"rule_files": [str(EXAMPLES / "alerts.yml")], "tests": [{"input_series": series, "alert_rule_test": cases}]}
    test["tests"][0]["interval"] = "1m"
    (tmp_path / "test.yml").write_text(yaml.safe_dump(test))
    subprocess.run([promtool, "test", "rules", tmp_path / "test.yml"], check=True)


def test_the_rules_and_the_manual_name_the_metrics_that_are_served():
    served = set(re.findall(r"^# TYPE (\w+)(?<!_created) ", generate_latest(Metrics().registry).decode(), re.MULTILINE))
    assert set() < set(re.findall(r"kubewright_\w+", (EXAMPLES / "alerts.yml").read_text())) <= served
    assert set(re.findall(r"`(kubewright_\w+)`", (CHECKOUT / "docs/reconcile.md").read_text())) == served


def test_systemd_takes_the_unit(tmp_path):
    text = (EXAMPLES / "kubewright-reconcile@.service").read_text()
    (unit := tmp_path / "kubewright-reconcile@prod.service").write_text(
        text.replace("/srv/kubewright/.venv/bin", str(BIN))
    )
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert not done.returncode and unit.name not in done.stderr, done.stderr
