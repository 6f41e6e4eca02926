"""`make conformance`: upstream's conformance tests, on a new local cluster or on one that exists."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from kubewright.spec.values import NEWEST
from tests.conformance import programs, stand_ins, suite
from tests.support.stack import CHECKOUT, local_stack

REPORT = CHECKOUT / ".kubewright" / "conformance" / "report.json"


def on_a_local_cluster(run):
    """The one that `make up` builds, with no route out."""
    os.environ["KUBEWRIGHT_OFFLINE"] = "1"
    cluster = yaml.safe_load((CHECKOUT / "config/local.yaml").read_text())
    version = cluster["kubernetes"]["version"]
    for name in programs.PACKAGES:  # Builds would starve the cluster.
        programs.program(name, version)
    stand_ins.build(stand_ins.DEBIAN)
    with tempfile.TemporaryDirectory() as folder, local_stack(folder, "conformance", cluster, deadline=3600) as stack:
        stack.kubewright("setup", "config/conformance.yaml")
        stack.up()
        with stand_ins.served_to(stack, version):
            return run(version, stack.folder / "kubeconfig", stand_ins.OUT_OF_REACH)


def version_of(kubeconfig):
    ask = [programs.program("kubectl", NEWEST), f"--kubeconfig={kubeconfig}", "get", "--raw=/version"]
    return json.loads(subprocess.check_output(ask))["gitVersion"].removeprefix("v")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.conformance")
    parser.add_argument("--kubeconfig", type=Path, help="Of a cluster that can pull upstream's images.")
    parser.add_argument("--focus", default=".", help="A regular expression that picks tests by name.")
    parser.add_argument("--processes", type=int, default=3 * (os.cpu_count() or 1))
    options = parser.parse_args()

    def run(version, kubeconfig, left_out):
        status = suite.run(version, kubeconfig, REPORT, options.focus, left_out, options.processes)
        names = [name for name in suite.required(version) if re.search(options.focus, name)]
        others = {name: state for name, state in suite.outcomes(names, REPORT).items() if state != "passed"}
        reasons = {name: why for name in others for part, why in left_out.items() if part in name}
        for name, state in others.items():
            print(f"{state}: {name}" + (f", as {reasons[name]}" if name in reasons else ""))
        print(f"{len(names) - len(others)} of {len(names)} tests of Kubernetes {version} passed. See {REPORT.parent}.")
        return int(bool(status or others.keys() - reasons.keys() or not names))

    if options.kubeconfig:
        return run(version_of(options.kubeconfig), options.kubeconfig.resolve(), {})
    return on_a_local_cluster(run)


sys.exit(main())
