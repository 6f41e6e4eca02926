"""Ways in which real clouds differ. tests/lab/inside/profiles.py sets each up."""

from tests.lab.facts import ADDRESS, AUTH_URL

NAMES = (
    *("plain", "no-port-security", "provider-network", "private-ca"),
    *("soft-delete", "volume-zones", "no-octavia", "busy"),
)
#: In `private-ca` and `busy`, a proxy listens this far above each API's port.
PROXY_OFFSET = 10000


def front_door(profile: str) -> str:
    """Keystone's URL for a user of that profile."""
    scheme = {"private-ca": "https", "busy": "http"}.get(profile)
    return f"{scheme}://{ADDRESS}:{5000 + PROXY_OFFSET}/v3" if scheme else AUTH_URL
