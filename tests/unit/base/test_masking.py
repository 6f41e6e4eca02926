import base64
import json

from kubewright.base import masking


def test_a_secret_is_hidden_however_it_is_quoted():
    secrets = {"a": ['pa"ss\u00e9word', "first line\nsecond line"], "pin": "42"}
    wrapped = base64.b64encode(b"user:first line").decode()
    said = f"got {json.dumps(secrets['a'][0])} and {wrapped}, second line, 42 of 1420"
    assert masking.mask(said, secrets) == 'got "[secret]" and [secret], [secret], [secret] of 1420'
