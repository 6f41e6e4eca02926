"""Nova's hypervisor: each server is a container on br-int. The fake driver under it keeps the books."""

import sys

import nova.conf
from nova import exception
from nova.api.metadata.base import InstanceMetadata
from nova.compute import power_state
from nova.virt import configdrive, fake, hardware
from oslo_concurrency import processutils

from tests.lab import facts
from tests.lab.inside import server
from tests.lab.inside.paths import IMAGES

CONSOLE_BYTES = 100 * 1024


class Driver(fake.FakeDriverWithoutFakeNodes):
    def spawn(
        self,
        context,
        instance,
        image_meta,
        injected_files,
        admin_password,
        allocations,
        network_info=None,
        block_device_info=None,
        power_on=True,
        accel_info=None,
    ):
        _do("create", instance, instance.hostname, _root_of(instance))
        if configdrive.required_by(instance):
            _fill_config_drive(instance, injected_files, network_info)
        ports = network_info or []
        events = [("network-vif-plugged", port["id"]) for port in ports if not port.get("active")]
        with self.virtapi.wait_for_instance_event(instance, events, deadline=nova.conf.CONF.vif_plugging_timeout):
            for number, port in enumerate(ports):
                mtu = port["network"]["meta"]["mtu"]
                _do("plug", instance, f"eth{number}", port["devname"], port["address"], mtu, port["id"])
        for volume in (block_device_info or {}).get("block_device_mapping", ()):
            if volume["boot_index"] != 0:
                _do("attach", instance, volume["connection_info"]["serial"])
        if power_on:
            _do("start", instance)
        super().spawn(context, instance, image_meta, injected_files, admin_password, allocations, network_info)

    def destroy(self, context, instance, network_info, *args, **kwargs):
        _do("destroy", instance)
        super().destroy(context, instance, network_info, *args, **kwargs)

    def power_off(self, instance, timeout=0, retry_interval=0):
        _existing(instance)
        _do("stop", instance)

    def soft_delete(self, instance):
        self.power_off(instance)

    def power_on(self, context, instance, *args, **kwargs):
        _existing(instance)
        _do("start", instance)

    def reboot(self, context, instance, *args, **kwargs):
        self.power_off(instance)
        self.power_on(context, instance)

    def get_info(self, instance, use_cache=True):
        running = _existing(instance).running()
        return hardware.InstanceInfo(state=power_state.RUNNING if running else power_state.SHUTDOWN)

    def get_console_output(self, context, instance):
        console = _existing(instance).console
        return console.read_bytes()[-CONSOLE_BYTES:] if console.exists() else b""


def _do(action, instance, *arguments):
    processutils.execute(sys.executable, "-m", server.__name__, action, instance.uuid, *map(str, arguments))


def _existing(instance):
    container = server.container(instance.uuid)
    if not container.exists():
        raise exception.InstanceNotFound(instance_id=instance.uuid)
    return container


def _root_of(instance):
    """Nova copies the image's properties here, or the boot volume's."""
    name = instance.system_metadata.get(f"image_{facts.ROOT_PROPERTY}")
    if name not in facts.IMAGES:
        reason = f"its property {facts.ROOT_PROPERTY} must be one of {', '.join(facts.IMAGES)}"
        raise exception.ImageUnacceptable(image_id=instance.image_ref, reason=reason)
    return IMAGES / name


def _fill_config_drive(instance, injected_files, network_info):
    """The files of Nova's own drive, in a directory: the kernel may lack ISO 9660."""
    metadata = InstanceMetadata(instance, content=injected_files, network_info=network_info)
    for path, data in metadata.metadata_for_config_drive():
        file = server.container(instance.uuid).config_drive / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data.encode() if isinstance(data, str) else data)
