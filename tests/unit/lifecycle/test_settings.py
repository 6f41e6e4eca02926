import pytest

from kubewright.lifecycle.settings import differences


@pytest.mark.parametrize(
    ("old", "new", "keys"),
    [
        (
            {"pools": {"a": {}}, "local": {}},
            {"pools": {"a": {"containerd": {}}}, "local": {"machines": "container"}},
            [],
        ),
        ({"ssh": {"port": 22}, "artifacts": {}}, {"ssh": {"port": None}, "artifacts": {"source": "offline"}}, []),
        ({"ssh": {"port": 2222}}, {"ssh": {"port": None}}, ["ssh.port"]),
        ({"local": {}}, {"local": {"machines": "vm"}}, ["local.machines"]),
        ({"kubelet": {}}, {"kubelet": {"kubeReserved": {}}}, ["kubelet.kubeReserved"]),
    ],
)
def test_only_a_key_that_is_new_in_kubewright_and_at_its_default_is_no_change(old, new, keys):
    assert [each.key for each in differences(old, new)] == keys
