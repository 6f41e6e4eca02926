"""Starts the cloud and watches it. It tells the host through the files `ready` and `failure`."""

import socket
import subprocess
import sys
import time
from dataclasses import replace

from kubewright.base.errors import Failure
from kubewright.base.files import replacing
from tests.lab.inside import config, migrations, profiles, services
from tests.lab.inside.paths import HOSTNAME, LOGS, SHARED
from tests.lab.inside.tasks import Runner


def report(name: str, text: str = "") -> None:
    with replacing(SHARED / name) as draft:
        draft.write_text(text)


def main(mode: str) -> None:
    """`mode` is `seed` or a profile."""
    seeding = mode == "seed"
    socket.sethostname(HOSTNAME)
    config.write(mode)
    jobs = [job if seeding else replace(job, command=()) for job in migrations.JOBS]
    runner = Runner(LOGS)
    try:
        runner.start(profiles.tasks(mode, [*services.INFRASTRUCTURE, *services.OPENSTACK, *jobs]))
        if seeding:  # The host is about to copy the database's files.
            subprocess.run(["mariadb-admin", "shutdown"], check=True, timeout=300)
            runner.services["mariadb"].wait(300)
        report("ready", mode)
        while not seeding:
            time.sleep(2)
            runner.check()
    except Failure as error:
        report("failure", str(error))
    while True:  # The rest keeps running, to be looked at, until the host ends the lab.
        time.sleep(3600)


if __name__ == "__main__":
    main(sys.argv[1])
