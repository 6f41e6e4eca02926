"""Each step is a process of its own, so what it imports it pays for each time."""

import subprocess
import sys


def test_the_small_modules_import_neither_the_loader_nor_yaml():
    code = "import sys; from kubewright.spec import Spec, deletions, rotation; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"kubewright.spec.loader", "yaml"}.isdisjoint(imported)
