"""Every service's configuration. Timeouts are long: a busy machine is slow, and must not look broken."""

import configparser
import shutil
from pathlib import Path

from tests.lab.facts import ADDRESS, ADMIN, AUTH_URL, PASSWORD, REGION, credentials
from tests.lab.inside import profiles
from tests.lab.inside.paths import CODE, DATA, HOSTNAME, NORTHBOUND, SERVERS, SOUTHBOUND

Sections = dict[str, dict[str, object]]

PATIENCE = 600
# The heartbeats in the seeded databases are as old as the cache.
TEN_YEARS = 10 * 365 * 86400
MEMCACHED = "127.0.0.1:11211"
AUTH: dict[str, object] = {"auth_type": "password", "region_name": REGION, **credentials(ADMIN)}
RPC = {"transport_url": "rabbit://guest:guest@127.0.0.1:5672/", "rpc_response_timeout": PATIENCE}
RABBIT: Sections = {"oslo_messaging_rabbit": {"heartbeat_timeout_threshold": 0}}
TOKENS: Sections = {
    "keystone_authtoken": {
        **AUTH,
        "www_authenticate_uri": AUTH_URL,
        "memcached_servers": MEMCACHED,
        "service_token_roles_required": True,
        "service_token_roles": "admin",
    }
}
LOCKS: Sections = {"oslo_concurrency": {"lock_path": "/run/oslock"}}
OVN: dict[str, object] = {
    "ovn_nb_connection": f"unix:{NORTHBOUND}",
    "ovn_sb_connection": f"unix:{SOUTHBOUND}",
    "ovsdb_connection_timeout": PATIENCE,
    "ovsdb_probe_interval": 0,
}


def _tokens(service_type: str) -> Sections:
    """Without its type, a service refuses every credential that has access rules. Glance is left so."""
    return {"keystone_authtoken": {**TOKENS["keystone_authtoken"], "service_type": service_type}}


def _database(name: str) -> dict[str, object]:
    url = f"mysql+pymysql://os:{PASSWORD}@127.0.0.1/{name}?charset=utf8"
    return {"connection": url, "max_pool_size": 10, "max_overflow": 100, "pool_timeout": PATIENCE}


def _paste(service: str, name: str = "api-paste.ini") -> Path:
    return next(found for found in sorted(Path("/opt/unpacked").rglob(name)) if service in str(found))


def files() -> dict[str, Sections]:
    return {
        "/etc/mysql/mariadb.conf.d/99-lab.cnf": {
            "mysqld": {
                "datadir": DATA / "mysql",
                "innodb_flush_log_at_trx_commit": 0,
                "innodb_doublewrite": 0,
                "innodb_file_per_table": 0,
                "max_connections": 1000,
                "connect_timeout": PATIENCE,
                "innodb_lock_wait_timeout": PATIENCE,
                "character-set-server": "utf8mb3",
                "collation-server": "utf8mb3_general_ci",
            }
        },
        "/etc/keystone/keystone.conf": {
            "DEFAULT": {"use_stderr": True},
            "database": _database("keystone"),
            "identity": {"password_hash_rounds": 4},
            "token": {"expiration": 86400},
            "fernet_tokens": {"key_repository": DATA / "keystone/fernet"},
            "fernet_receipts": {"key_repository": DATA / "keystone/fernet"},
            "credential": {"key_repository": DATA / "keystone/credential"},
            "cache": {"enabled": True, "backend": "dogpile.cache.memcached", "memcache_servers": MEMCACHED},
        },
        "/etc/glance/glance-api.conf": {
            "DEFAULT": {"bind_host": ADDRESS, "workers": 1, "enabled_backends": "file:file"},
            "database": _database("glance"),
            "glance_store": {"default_backend": "file"},
            "file": {"filesystem_store_datadir": DATA / "glance"},
            "paste_deploy": {"flavor": "keystone", "config_file": _paste("glance", "glance-api-paste.ini")},
            **TOKENS,
            **LOCKS,
        },
        "/etc/placement/placement.conf": {
            "DEFAULT": {"use_stderr": True},
            "placement_database": _database("placement"),
            **TOKENS,
        },
        "/etc/nova/nova.conf": _nova(),
        "/etc/neutron/neutron.conf": _neutron(),
        "/etc/octavia/octavia.conf": _octavia(),
        "/etc/cinder/cinder.conf": _cinder(),
    }


def _nova() -> Sections:
    return {
        "DEFAULT": {
            **RPC,
            "my_ip": ADDRESS,
            "host": HOSTNAME,
            "state_path": DATA / "nova",
            "instances_path": SERVERS,
            "enabled_apis": "osapi_compute",  # No metadata service.
            "osapi_compute_listen": ADDRESS,
            "osapi_compute_workers": 1,
            "compute_driver": "lab.Driver",
            "flat_injected": True,
            "service_down_time": TEN_YEARS,
            "vif_plugging_timeout": PATIENCE,
            "sync_power_state_interval": 30,
            "block_device_allocate_retries": PATIENCE,
            "block_device_allocate_retries_interval": 1,
            "initial_ram_allocation_ratio": 4,
            "initial_disk_allocation_ratio": 4,
        },
        "wsgi": {"api_paste_config": _paste("nova")},
        "api_database": _database("nova_api"),
        "database": _database("nova"),
        "conductor": {"workers": 1},
        "scheduler": {"workers": 1},
        "vnc": {"enabled": False},
        "notifications": {"notification_format": "unversioned"},
        "neutron": AUTH,
        "placement": AUTH,
        "service_user": {**AUTH, "send_service_user_token": True},
        **_tokens("compute"),
        **RABBIT,
        **LOCKS,
    }


def _neutron() -> Sections:
    return {
        "DEFAULT": {
            **RPC,
            "bind_host": ADDRESS,
            "host": HOSTNAME,
            "state_path": "/var/lib/neutron",
            "core_plugin": "ml2",
            "service_plugins": "ovn-router",
            "api_workers": 1,
            "rpc_workers": 0,
            "rpc_state_report_workers": 0,
            "send_events_interval": 1,
            "agent_down_time": 86400,
            "api_paste_config": _paste("neutron"),
        },
        "database": _database("neutron"),
        "nova": AUTH,
        "placement": AUTH,
        "ml2": {
            "type_drivers": "flat,geneve",
            "tenant_network_types": "geneve",
            "mechanism_drivers": "ovn",
            "extension_drivers": "port_security",
        },
        "ml2_type_flat": {"flat_networks": "public"},
        "ml2_type_geneve": {"vni_ranges": "1:1000", "max_header_size": 38},
        # No resolver runs at that address. It keeps guests from being handed the host's.
        "ovn": {**OVN, "ovn_metadata_enabled": False, "dns_servers": ADDRESS},
        **_tokens("network"),
        **RABBIT,
        **LOCKS,
    }


def _octavia() -> Sections:
    return {
        "DEFAULT": {**RPC, "use_stderr": True},
        "database": _database("octavia"),
        "api_settings": {"enabled_provider_drivers": "ovn:OVN", "default_provider_driver": "ovn"},
        "driver_agent": {"enabled_provider_agents": "ovn"},
        "controller_worker": {"network_driver": "allowed_address_pairs_driver"},
        "oslo_messaging": {"topic": "octavia_prov"},
        "service_auth": AUTH,
        "neutron": AUTH,
        "certificates": {"cert_manager": "local_cert_manager"},
        "ovn": OVN,
        **_tokens("load-balancer"),
        **RABBIT,
        **LOCKS,
    }


def _cinder() -> Sections:
    return {
        "DEFAULT": {
            **RPC,
            "my_ip": ADDRESS,
            "state_path": "/var/lib/cinder",
            "osapi_volume_listen": ADDRESS,
            "osapi_volume_workers": 1,
            "api_paste_config": _paste("cinder"),
            "enabled_backends": "fake",
            "service_down_time": TEN_YEARS,
        },
        "fake": {"volume_driver": "tests.lab.inside.cinder_driver.Driver", "target_helper": "fake"},
        "database": _database("cinder"),
        **_tokens("volumev3"),
        **RABBIT,
        **LOCKS,
    }


def write(profile: str) -> None:
    profiles.prepare(profile)
    for path, sections in files().items():
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_dict(sections)
        parser.read_dict({"DEFAULT": profiles.SETTINGS.get(profile, {}).get(path, {})})
        Path(path).parent.mkdir(exist_ok=True)
        with Path(path).open("w") as file:
            parser.write(file)
    hosts = f"127.0.0.1 localhost {HOSTNAME}\n{ADDRESS} {profiles.PUBLIC_NAME}"
    for name, text in {"hosts": hosts, "resolv.conf": "nameserver 127.0.0.1"}.items():
        Path("/etc", name).unlink(missing_ok=True)
        Path("/etc", name).write_text(text + "\n")
    folders = [f"/run/{name}" for name in ("mysqld", "openvswitch", "ovn", "oslock", "octavia")]
    folders += [f"/var/lib/{name}" for name in ("neutron", "octavia", "cinder")]
    for folder in (*folders, SERVERS, *(DATA / name for name in ("glance", "keystone", "nova", "ovn"))):
        Path(folder).mkdir(parents=True, exist_ok=True)
    shutil.chown("/run/mysqld", "mysql")
    # Nova imports drivers only from its own package.
    Path("/usr/lib/python3/dist-packages/nova/virt/lab.py").symlink_to(CODE / "nova_driver.py")
