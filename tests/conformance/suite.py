"""Runs upstream's `[Conformance]` tests, and holds the result against upstream's own list of them."""

import json
import re
import subprocess

import yaml

from kubewright.artifacts import golang
from kubewright.artifacts.kubernetes import MODULE
from tests.conformance.programs import program


def run(version, kubeconfig, report, focus, left_out, processes):
    """Ginkgo runs the serial tests last, one at a time."""
    report.parent.mkdir(parents=True, exist_ok=True)
    junit = report.with_name("junit.xml")
    for file in (report, junit):
        file.unlink(missing_ok=True)
    ginkgo = [program("ginkgo", version), f"--procs={processes}", "--label-filter=Conformance", f"--focus={focus}"]
    ginkgo += [f"--skip={part}" for part in left_out]
    ginkgo += ["--timeout=8h", "--no-color", "--silence-skips", f"--json-report={report}", f"--junit-report={junit}"]
    options = [f"--kubeconfig={kubeconfig}", f"--kubectl-path={program('kubectl', version)}", "--disable-log-dump"]
    return subprocess.call([*ginkgo, program("e2e.test", version), "--", *options])


def required(version):
    listed = golang.source(f"{MODULE}@v{version}") / "test/conformance/testdata/conformance.yaml"
    return [test["codename"] for test in yaml.safe_load(listed.read_text())]


def outcomes(names, report):
    """Ginkgo's word for each of these tests. One that the report lacks was not run."""
    found = {
        _bare(" ".join([*(spec["ContainerHierarchyTexts"] or []), spec["LeafNodeText"]])): spec["State"]
        for suite in (json.loads(report.read_text()) if report.exists() else [])
        for spec in suite["SpecReports"] or []
        if spec["LeafNodeType"] == "It" and "Conformance" in (spec["LeafNodeLabels"] or [])
    }
    return {name: found.get(_bare(name), "not run") for name in names}


def _bare(name):
    return " ".join(re.sub(r"\[[^\]]*\]", "", name).split())
