"""With no route out, upstream is given up and the offline source is used."""

import os
import subprocess
import sys

import pytest

from kubewright.artifacts import offline, store
from kubewright.base.paths import cache_dir
from kubewright.catalog import versions

USERS_CACHE = str(cache_dir())
FETCH = """
from kubewright.artifacts import store
from kubewright.catalog import versions
for name in ("kube-scheduler", "kubectl"):
    path = store.plain(versions.artifact(name, "1.34.3"), store.this_arch(), store.Sources(), name)
print(path)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a network namespace")
def test_upstream_is_tried_once_and_then_the_offline_source(cache, tmp_path, monkeypatch):
    # conda-forge cannot be reached in the namespace either, so its packages come from the user's cache.
    with monkeypatch.context() as usual:
        usual.setenv("KUBEWRIGHT_CACHE", USERS_CACHE)
        offline.build(versions.artifact("kubectl", "1.34.3"), store.this_arch(), tmp_path)
    cache.mkdir()
    (cache / "conda").symlink_to(f"{USERS_CACHE}/conda")

    isolated = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    command = [*isolated, sys.executable, "-c", FETCH]
    done = subprocess.run(
        command, env={"KUBEWRIGHT_CACHE": str(cache), "PATH": os.environ["PATH"]}, capture_output=True, text=True
    )

    assert done.stderr == "dl.k8s.io cannot be reached: using the offline source instead.\n"
    version = subprocess.run([done.stdout.strip(), "version", "--client"], capture_output=True, text=True)
    assert "v1.34.3" in version.stdout
    assert {path.parent.name for path in cache.glob("artifacts/*/*/*/manifest.json")} == {"offline"}
