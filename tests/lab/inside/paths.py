"""Names inside the lab. /lab is a directory of the host."""

from pathlib import Path

HOSTNAME = "oslab"
CODE = Path(__file__).resolve().parent
SHARED = Path("/lab")
#: All that a start inherits from the seeding.
DATA = SHARED / "data"
IMAGES = SHARED / "images"
LOGS = SHARED / "log"
SERVERS = SHARED / "servers"
TLS = SHARED / "tls"
NORTHBOUND = Path("/run/ovn/ovnnb_db.sock")
SOUTHBOUND = Path("/run/ovn/ovnsb_db.sock")
