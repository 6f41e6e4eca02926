"""Volumes as records with no disk."""

from cinder.tests.fake_driver import FakeLoggingVolumeDriver


class Driver(FakeLoggingVolumeDriver):
    def clone_image(self, context, volume, image_location, image_meta, image_service):
        """Copies nothing. Cinder gives the volume the image's properties, which is all that a server boots from."""
        return None, True
