"""The jobs that fill an empty lab. Their result is cached, and later starts skip them."""

from tests.lab.facts import AUTH_URL, PASSWORD, REGION
from tests.lab.inside.paths import DATA
from tests.lab.inside.tasks import Task

_DATABASES = ("keystone", "glance", "placement", "nova", "nova_api", "nova_cell0", "neutron", "octavia", "cinder")
_SQL = f"create user os@'127.0.0.1' identified by '{PASSWORD}'; grant all on *.* to os@'127.0.0.1';" + "".join(
    f"create database {name} character set utf8mb3 collate utf8mb3_general_ci;" for name in _DATABASES
)
_SEED = ("python3", "-m", "tests.lab.inside.seed")


def _migration(service: str, *commands: str) -> Task:
    return Task(f"{service}-db", ["sh", "-exc", "\n".join(commands)], ("databases",), seconds=1200)


JOBS = (
    Task("mariadb-files", ["cp", "--archive", "/var/lib/mysql", DATA / "mysql"]),
    Task("databases", ["mariadb", "--execute", _SQL], ("mariadb", "memcached")),
    _migration(
        "keystone",
        "keystone-manage db_sync",
        "keystone-manage fernet_setup --keystone-user root --keystone-group root",
        "keystone-manage credential_setup --keystone-user root --keystone-group root",
        f"keystone-manage bootstrap --bootstrap-password {PASSWORD} --bootstrap-region-id {REGION}"
        f" --bootstrap-public-url {AUTH_URL} --bootstrap-internal-url {AUTH_URL}",
    ),
    _migration("glance", "glance-manage db_sync"),
    _migration("placement", "placement-manage db sync"),
    _migration(
        "nova",
        "nova-manage api_db sync",
        "nova-manage cell_v2 map_cell0",
        "nova-manage cell_v2 create_cell --name cell1",
        "nova-manage db sync",
    ),
    _migration("neutron", "neutron-db-manage --config-file /etc/neutron/neutron.conf upgrade heads"),
    _migration("octavia", "octavia-db-manage --config-file /etc/octavia/octavia.conf upgrade head"),
    _migration("cinder", "cinder-manage db sync"),
    Task("catalog", [*_SEED, "catalog"], ("keystone",)),
    Task("hosts", ["nova-manage", "cell_v2", "discover_hosts", "--strict"], ("nova-compute",)),
    Task("resources", [*_SEED, "resources"], ("nova-api", "neutron", "glance", "cinder-api")),
)
