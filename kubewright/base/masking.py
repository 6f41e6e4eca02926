"""Keeps users' secrets out of errors, which quote what Helm, the API and pods have said."""

import base64
import contextlib
import json
import re
from collections.abc import Iterator

from kubewright.base.diagnosis import Diagnosis, redact
from kubewright.base.private_keys import HIDDEN

#: Anything shorter is hidden only as a whole word, and a line of a longer text not at all.
_DISTINCT = 4


@contextlib.contextmanager
def hiding(secrets: object) -> Iterator[None]:
    """Masks every text and number below `secrets` in the evidence of a diagnosis that passes."""
    try:
        yield
    except Diagnosis as found:
        found.evidence = mask(found.evidence, secrets)
        raise


def mask(text: str, secrets: object) -> str:
    whole = {leaf.strip() for leaf in leaves(secrets)} - {""}
    whole |= set(map(redact, whole))  # As a diagnosis has them, with only a part hidden.
    lines = {line.strip() for leaf in whole for line in leaf.splitlines() if len(line.strip()) >= _DISTINCT}
    escaped = {json.dumps(leaf, ensure_ascii=ascii)[1:-1] for leaf in whole | lines for ascii in (True, False)}
    forms = sorted(whole | lines | escaped, key=len, reverse=True)
    if not forms:
        return text
    pattern = re.compile(
        "|".join(re.escape(form) if len(form) >= _DISTINCT else rf"(?<!\w){re.escape(form)}(?!\w)" for form in forms)
    )
    text = re.sub(r"[A-Za-z0-9+/]{4,}={0,2}", lambda run: HIDDEN if pattern.search(decoded(run[0])) else run[0], text)
    return pattern.sub(HIDDEN, text)


def decoded(text: str) -> str:
    """The text that this is the base64 of, or nothing."""
    try:
        return base64.b64decode(text).decode()
    except ValueError:
        return ""


def leaves(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif value is not None:
        yield str(value)
