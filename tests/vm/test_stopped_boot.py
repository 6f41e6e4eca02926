"""A machine that never comes up."""

import shutil

from kubewright.backends.local import image, site, vm
from kubewright.scaffold import programs
from kubewright.spec.values import NEWEST
from tests.support.stack import local_stack


def test_it_fails_with_its_console_before_its_time_is_up_and_is_destroyed(tmp_path):
    programs.require(programs.SSH | site.programs(virtual=True))
    (boot := tmp_path / "only-a-kernel/boot").mkdir(parents=True)
    for file in vm.boot_files(image.ensure("debian-13", virtual=True)):
        shutil.copy(file, boot)
    # Longer than the test waits for any command.
    pool = {"role": "control-plane", "count": 1, "image": str(boot.parent), "boot_seconds": 7200}
    cluster = {
        "kubernetes": {"version": NEWEST},
        "local": {"machines": "vm"},
        "network": {"nodes": "10.214.23.0/24"},
        "pools": {"control": pool},
    }
    with local_stack(tmp_path / "project", "stopped", cluster) as stack:
        said = stack.refused("up")
        print(said)
        assert "[ssh-unreachable]" in said and "its boot has stopped" in said
        assert "console: No init found" in said
        stack.destroy()
        assert site.Site.named("stopped") is None
