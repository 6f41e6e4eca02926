"""docs/tutorial.md, with the commands as that page has them."""

import json
import re

import yaml

from kubewright import spec
from kubewright.artifacts import store
from kubewright.backends.local.site import Site
from tests.support import images, package, pages
from tests.support.stack import VERSION, pinned

PAGE = "docs/tutorial.md"
# There is no Docker here, so `docker save` hands over an archive of the same image.
# The tests' release of Kubernetes takes the place of the one that `init` names.
STAND_INS = rf"""
docker() {{ [ "$1" = build ] || cp "$ARCHIVE" "${{@: -1}}"; }}
kubewright() {{
    command kubewright "$@" || return
    [ "$1" != init ] || sed -i 's/^  version: .*/  version: {VERSION}/' config/tutorial.yaml
}}
"""
# The cluster is gone by the time that anyone reads the failure.
EVIDENCE = """
trap '[ $? = 0 ] || [ -z "$KUBECONFIG" ] || kubectl --request-timeout 10s get -A pods,pvc,svc,gateway,httproute' EXIT
"""


def test_from_an_empty_folder_to_an_application_behind_the_gateway(tmp_path, free_name):
    commands = "".join(pages.blocks(PAGE, "sh"))
    [shown] = pages.blocks(PAGE, "yaml")
    cluster = spec.from_mapping(pinned(yaml.safe_load(shown)), "tutorial")
    store.prefetch(cluster)  # Building the add-ons can take longer than the shell is given.
    tag, cmd = re.search(r"^docker build -t (\S+) .*\nFROM busybox:.*\nCMD (.*)\nEOF$", commands, re.MULTILINE).groups()
    env = package.environment(tmp_path, own_pulumi=True) | {
        "SOURCE": str(package.wheel(package.repository(tmp_path / "source"), tmp_path / "dist")),
        "ARCHIVE": str(images.docker_save(tmp_path / "image.tar", tag, json.loads(cmd))),
    }
    free_name("tutorial")

    said = package.shell(STAND_INS + EVIDENCE + commands, tmp_path, env)

    written = spec.load(tmp_path / "tutorial/config/tutorial.yaml", "tutorial")
    assert (written.pools, written.addons) == (cluster.pools, cluster.addons)
    assert re.search(rf"^tutorial-control-1 +Ready .* v{VERSION}$", said, re.MULTILINE), said
    assert re.search(r"^persistentvolumeclaim/hello +Bound .* local-path ", said, re.MULTILINE), said
    before, after = said.split("deployment.apps/hello restarted")
    [old], [new] = (re.findall(r"(hello-\S+) +1/1 +Running ", part) for part in (before, after))
    assert old != new
    assert "Hello from a volume" in before.splitlines() and "Hello from a volume" in after.splitlines(), said
    assert Site.named("tutorial") is None
