"""python -m tests.lab up|down|status"""

import argparse
import os
import sys

from kubewright.base.errors import Failure
from tests.lab import control, facts, profiles


def status() -> int:
    control.require_root()
    init = control.SANDBOX.init()
    if init is None or not control.running():
        print("The lab is starting." if init else "The lab is down; start it with: make lab")
        return 1
    if report := control.trouble():
        print(f"The lab is broken; start it anew with `make lab-down lab`. {report}")
        return 1
    folder = os.path.relpath(control.ACCESS)
    print(
        f"The lab is up at {facts.AUTH_URL}, in a network namespace of its own.\n"
        f"  Profile         {control.profile()}\n"
        f"  Clouds          lab, lab-admin and lab-tls, in {folder}/clouds.yaml\n"
        f"  Reach it        {folder}/run COMMAND\n"
        "  Build a cluster make up STACK=lab\n"
        f"  Look inside     nsenter --target {init.pid} --all\n"
        f"  Logs            {control.logs()}\n"
        "  End it          make lab-down"
    )
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.lab", description="A real OpenStack on this machine.")
    parser.add_argument("action", choices=("up", "down", "status"))
    parser.add_argument("--profile", choices=profiles.NAMES, default="plain")
    options = parser.parse_args()
    try:
        if options.action == "down":
            control.down()
            print("The lab is down.")
            return 0
        if options.action == "up":
            control.up(options.profile)
        return status()
    except Failure as error:
        print(f"error: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
