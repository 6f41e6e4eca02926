"""User data, and the first host key that is derived for it."""

import base64
import hashlib
import json
from types import SimpleNamespace

import pytest
import yaml
from cryptography.hazmat.primitives import serialization
from hypothesis import given

from kubewright.components.machine import Context
from kubewright.render import user_data
from tests.unit.render.samples import TEXT, seeded

SEED = hashlib.sha256(b"any").hexdigest()


def rendered(image_format, seed=SEED, hostname="a", user="ops", key="key"):
    return user_data.render(image_format, hostname=hostname, login_user=user, login_key=key, host_key_seed=seed)


def files_of(ignition):
    return {
        file["path"]: (base64.b64decode(file["contents"]["source"].partition(",")[2]).decode(), file["mode"])
        for file in ignition["storage"]["files"]
    }


def seed_of(machine, secret):
    context = SimpleNamespace(secret=SimpleNamespace(apply=lambda derive: derive(secret)))
    return Context.host_key_seed(context, machine)


@seeded
@given(TEXT, TEXT, TEXT)
def test_user_data_keeps_names_and_keys(hostname, user, middle):
    key = f"a{middle}z"
    text = rendered("cloud-init", SEED, hostname, user, key)
    config = yaml.safe_load(text)
    assert text.startswith("#cloud-config\n") and config["hostname"] == hostname
    assert [(each["name"], each["ssh_authorized_keys"]) for each in config["users"]] == [(user, [key])]

    config = json.loads(rendered("ignition", SEED, hostname, user, key))
    assert config["passwd"]["users"] == [{"name": user, "sshAuthorizedKeys": [key]}]
    assert files_of(config)["/etc/hostname"][0] == f"{hostname}\n"


@pytest.mark.parametrize("seed", [SEED, "0" * 64, "f" * 64])
def test_both_formats_hold_the_host_key_that_is_pinned(seed):
    pinned = user_data.public_host_key(seed)
    keys = yaml.safe_load(rendered("cloud-init", seed))["ssh_keys"]
    files = files_of(json.loads(rendered("ignition", seed)))
    assert files[user_data.HOST_KEY] == (keys["ecdsa_private"], 0o600) and keys["ecdsa_private"].endswith("\n")
    assert files[f"{user_data.HOST_KEY}.pub"][0] == keys["ecdsa_public"] == f"{pinned}\n"
    public = serialization.load_pem_private_key(keys["ecdsa_private"].encode(), None).public_key()
    assert public == serialization.load_ssh_public_key(pinned.encode())


@pytest.mark.parametrize("image_format", ["cloud-init", "ignition"])
def test_a_preview_and_its_update_render_the_same(image_format):
    assert rendered(image_format) == rendered(image_format)


def test_the_derivation_never_changes():
    """A machine that one release made may be first contacted by the next."""
    key = user_data.public_host_key(seed_of("c-work-1", "secret"))
    assert hashlib.sha256(key.encode()).hexdigest()[:16] == "f44ba8de6825391d"


def test_each_machine_of_each_cluster_has_its_own_host_key():
    seeds = [seed_of(machine, secret) for machine in ("c-work-1", "c-work-2") for secret in ("one", "another")]
    assert len(set(map(user_data.public_host_key, seeds))) == 4
