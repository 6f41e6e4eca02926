"""Every command that a state may hold still finds its step."""

import msgspec
import pytest

from kubewright.base.workspace import LAUNCH
from kubewright.state import migrations
from kubewright.steps import registry, smoke_test


@pytest.mark.parametrize("name", migrations.STEPS.values())
def test_an_earlier_releases_delete_step_resolves(name):
    step = registry.find(name)
    assert registry.command(step) == LAUNCH + name
    assert issubclass(registry.arguments_of(step), msgspec.Struct)


def test_a_modules_name_alone_stands_for_its_run():
    assert registry.command(smoke_test.run) == f"{LAUNCH}smoke_test"
    assert registry.find("smoke_test") is smoke_test.run


def test_only_a_step_that_declares_an_effect_has_one():
    assert registry.effect(f"{LAUNCH}smoke_test") == smoke_test.EFFECT
    assert registry.effect(f"{LAUNCH}login.delete") is registry.effect("echo smoke_test") is None
