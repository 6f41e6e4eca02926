from unittest import mock

import pytest

from kubewright import spec
from kubewright.backends.openstack import credential, integration, lookups
from kubewright.backends.openstack.credential import CINDER, CONTROLLER
from kubewright.base.errors import Failure

HELD = ["admin", "manager", "member", "reader", "load-balancer_member", "heat_stack_owner"]


def test_an_administrators_credential_is_a_members():
    assert credential.roles(HELD, [CINDER]) == ["member", "reader"]
    assert credential.roles(HELD, [CONTROLLER]) == ["member", "reader", "load-balancer_member"]


def test_roles_that_are_not_known_are_not_guessed_at():
    with pytest.raises(Failure, match=r"operator.*create a credential"):
        credential.roles(["operator"], [CINDER])


def test_rules_name_only_the_services_that_the_add_ons_call_and_the_cloud_has():
    def services(*addons):
        return {rule["service"] for rule in credential.rules(addons, {"compute", "network", "volumev3", "image"})}

    assert services(CINDER) == {"compute", "volumev3", "block-storage"}
    assert services(CONTROLLER) == {"compute", "network"}


@pytest.mark.parametrize(("held", "roles"), [(HELD, ["member", "reader"]), (["operator"], ["member"])])
def test_a_credential_that_pulumi_is_told_to_replace_gets_no_more_roles(monkeypatch, held, roles):
    monkeypatch.setattr(lookups, "services", lambda *_: dict.fromkeys(("identity", "volumev3"), "http://a.invalid"))
    for zones in ("zones", "volume_zones"):
        monkeypatch.setattr(lookups, zones, lambda _: ["nova"])
    monkeypatch.setattr(credential, "held_roles", lambda _: held)
    pools = {"all": {"role": "control-plane", "count": 1, "image": "debian", "flavor": "small"}}
    cluster = spec.from_mapping(
        {"openstack": {"access": "routed"}, "addons": {"cinder_csi": True}, "pools": pools}, "c"
    )
    assert integration.access(mock.Mock(), cluster, has_credential=True, known_ca="").roles == roles
