"""The choice of toolchain in a network namespace with no route out."""

import os
import subprocess
import sys

import pytest

from toolchain import CHECKOUT, install, offline, pins


@pytest.fixture
def choose(tmp_path):
    """A cache with the offline toolchain alone, whatever else this machine has."""
    warm = offline.install().root
    (tmp_path / "toolchain").mkdir()
    (tmp_path / "toolchain" / warm.name).symlink_to(warm)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("KUBEWRIGHT_")}
    environment |= {"KUBEWRIGHT_CACHE": str(tmp_path), "KUBEWRIGHT_PULUMI_MIRROR": "https://192.0.2.1"}
    code = "import os, toolchain.install as it; os.execv(it.choose().bin / 'pulumi', ['pulumi', 'version'])"

    def run(**variables):
        done = subprocess.run(
            ["unshare", "--net", sys.executable, "-c", code],
            cwd=CHECKOUT,
            env=environment | {"PULUMI_HOME": str(tmp_path / "home"), "PULUMI_SKIP_UPDATE_CHECK": "true"} | variables,
            capture_output=True,
            text=True,
        )
        assert done.stdout == f"v{pins.ENGINE}\n", done.stderr
        return done.stderr

    return run


def test_silence_leads_to_the_offline_toolchain_for_a_day(choose, tmp_path):
    said = choose()
    assert "cannot be reached" in said and "Using the offline toolchain instead" in said

    [mark] = tmp_path.glob("toolchain/*.unreachable")
    said = choose()
    assert "Downloading" not in said and str(mark) in said

    os.utime(mark, (0, mark.stat().st_mtime - install.RETRY_AFTER - 1))
    assert "Downloading" in choose()


def test_offline_does_not_try(choose):
    assert choose(KUBEWRIGHT_OFFLINE="1") == ""
