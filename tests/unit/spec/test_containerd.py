"""A pool's drop-ins for containerd."""

import pytest

from kubewright.spec import SpecError
from tests.unit.render.samples import public, spec_of

RUNTIMES = 'version = 3\n[plugins."io.containerd.cri.v1.runtime".containerd.runtimes'
OTHER = f'{RUNTIMES}.other.options]\nBinaryName = "/opt/$other 100%"\nSystemdCgroup = true\n'


def test_a_drop_in_reaches_its_pool_as_written_and_restarts_containerd():
    spec, path = spec_of(work={"containerd": {"logins": OTHER}}), "/etc/kubewright/containerd/conf.d/pool-logins.toml"
    file = public(spec, "c-work-1").files("node")[path]
    assert ("\n".join(file["lines"]), file["units"]) == (OTHER, ["containerd.service"])
    assert path not in public(spec, "c-control-1").files("node")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("version = 3\n[plugins", "is not TOML"),
        ("[debug]\nlevel = 'info'", "`version = 3`"),
        ("version = 4", "`version = 3`"),
        ("version = 3\nroot = '/data'", "sets root"),
        ("version = 3\n[grpc]\naddress = '/run/other.sock'", "sets address"),
        (f"{RUNTIMES}.runc.options]\nSystemdCgroup = false", "sets SystemdCgroup"),
        ("version = 3\n[plugins.images.registry.configs.a.auth]\npassword = 'swordfish'", "use `registries`"),
    ],
)
def test_a_drop_in_that_would_fail_or_leak_is_refused(text, said):
    with pytest.raises(SpecError, match=r"pools\.work\.containerd\.mine") as raised:
        spec_of(work={"containerd": {"mine": text}})
    assert said in str(raised.value) and "swordfish" not in str(raised.value)
