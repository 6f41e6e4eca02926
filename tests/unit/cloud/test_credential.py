import pytest

from kubewright.cloud import credential
from kubewright.cloud.credential import CINDER, CONTROLLER
from kubewright.errors import Failure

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
