"""The cloud's programs, and what each needs first."""

from pathlib import Path

from tests.lab.facts import ADDRESS, PUBLIC_GATEWAY
from tests.lab.inside.paths import CODE, DATA, HOSTNAME, NORTHBOUND, SOUTHBOUND, TLS
from tests.lab.inside.probes import answers, consumes, exists, listens
from tests.lab.inside.tasks import Task


def _uwsgi(port: int, *application: str) -> list[str]:
    options = "--master --processes 1 --threads 4 --enable-threads --lazy-apps --die-on-term --need-app"
    options += " --buffer-size 65535 --socket-timeout 600"
    listen = ["--http-socket", f"{ADDRESS}:{port}", "--add-header", "Connection: close"]
    return ["uwsgi", "--plugin", "python3", *listen, *options.split(), *application]


def _main(name: str) -> list[str]:
    """Debian's library packages have no script for these."""
    module = name.replace("-", ".cmd.")
    return ["python3", "-c", f"import sys; sys.argv[0] = {name!r}; from {module} import main; sys.exit(main())"]


def _ovsdb(name: str, file: Path, schema: str, socket: Path) -> Task:
    script = '[ -e "$1" ] || ovsdb-tool create "$1" "$2"; exec ovsdb-server "$1" "--remote=punix:$3"'
    return Task(name, ["sh", "-ec", script, "-", file, schema, socket], ready=exists(socket))


_RABBIT = [
    *("setpriv", "--reuid", "rabbitmq", "--regid", "rabbitmq", "--init-groups"),
    *("env", "-C", "/var/lib/rabbitmq", "HOME=/var/lib/rabbitmq", "RABBITMQ_NODENAME=rabbit@localhost"),
    "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none",  # No busy waiting.
    "/usr/lib/rabbitmq/bin/rabbitmq-server",
]
_SWITCH = Path("/run/openvswitch")
_KEYSTONE_TLS = ("--https-socket", f"{ADDRESS}:5443,{TLS}/server.crt,{TLS}/server.key")

INFRASTRUCTURE = (
    Task("mariadb", ["mariadbd", "--user=mysql"], ("mariadb-files",), listens(3306)),
    Task("memcached", ["memcached", "-u", "nobody", "-l", "127.0.0.1"], ready=listens(11211)),
    Task("rabbitmq", _RABBIT, ready=listens(5672)),
    Task("certificates", ["sh", CODE / "certificates.sh", TLS, ADDRESS]),
    _ovsdb("ovsdb", _SWITCH / "lab.db", "/usr/share/openvswitch/vswitch.ovsschema", _SWITCH / "db.sock"),
    _ovsdb("ovn-nb", DATA / "ovn/nb.db", "/usr/share/ovn/ovn-nb.ovsschema", NORTHBOUND),
    _ovsdb("ovn-sb", DATA / "ovn/sb.db", "/usr/share/ovn/ovn-sb.ovsschema", SOUTHBOUND),
    Task(
        "ovn-init",
        ["sh", "-ec", "ovs-vsctl --no-wait init; ovn-nbctl init; ovn-sbctl init"],
        ("ovsdb", "ovn-nb", "ovn-sb"),
    ),
    Task("vswitchd", ["ovs-vswitchd", "--pidfile"], ("ovn-init",), exists(_SWITCH / "ovs-vswitchd.pid")),
    Task("bridges", ["sh", CODE / "bridges.sh", HOSTNAME, ADDRESS, f"{PUBLIC_GATEWAY}/24"], ("vswitchd",)),
    Task("northd", ["ovn-northd", "--pidfile"], ("ovn-init",), exists("/run/ovn/ovn-northd.pid")),
    Task("ovn-controller", ["ovn-controller"], ("bridges", "northd"), exists("/sys/class/net/br-int")),
    Task("stateless-nat", ["sh", CODE / "stateless-nat.sh"], ("ovn-init",), exists(NORTHBOUND)),
)

# An API needs Keystone only at its first request. Nova's workers need Keystone and Placement to start.
OPENSTACK = (
    Task(
        "keystone",
        _uwsgi(5000, *_KEYSTONE_TLS, "--module", "keystone.wsgi.api:application"),
        ("keystone-db", "certificates"),
        answers(5000),
    ),
    Task("placement", _uwsgi(8778, "--module", "placement.wsgi.api:application"), ("placement-db",), answers(8778)),
    Task("glance", ["glance-api", "--config-file", "/etc/glance/glance-api.conf"], ("glance-db",), answers(9292)),
    Task(
        "neutron",
        ["neutron-server", "--config-file", "/etc/neutron/neutron.conf"],
        ("neutron-db", "catalog", "rabbitmq", "ovn-controller"),
        answers(9696),
    ),
    Task("nova-api", ["nova-api"], ("nova-db", "catalog", "rabbitmq"), answers(8774)),
    Task(
        "nova-conductor",
        _main("nova-conductor"),
        ("nova-db", "catalog", "placement", "rabbitmq"),
        consumes("conductor"),
    ),
    Task(
        "nova-scheduler",
        _main("nova-scheduler"),
        ("nova-db", "catalog", "placement", "rabbitmq"),
        consumes("scheduler"),
    ),
    Task("nova-compute", _main("nova-compute"), ("nova-conductor", "ovn-controller"), consumes(f"compute.{HOSTNAME}")),
    Task(
        "octavia-agent",
        ["octavia-driver-agent", "--config-file", "/etc/octavia/octavia.conf"],
        ("octavia-db", "neutron"),
        exists("/run/octavia/status.sock"),
    ),
    Task("octavia", _uwsgi(9876, "--wsgi-file", "/usr/bin/octavia-wsgi"), ("octavia-db", "neutron"), answers(9876)),
    Task("cinder-api", ["cinder-api"], ("cinder-db", "rabbitmq"), answers(8776)),
    Task("cinder-scheduler", _main("cinder-scheduler"), ("cinder-db", "rabbitmq"), consumes("cinder-scheduler")),
    Task("cinder-volume", _main("cinder-volume"), ("cinder-scheduler",), consumes("cinder-volume")),
)
