"""`python -m toolchain VERB`, for the Makefile. Each verb imports only what it needs, to keep warm runs quick."""

import os
import sys
from importlib import import_module

from kubewright.base.errors import Failure
from toolchain import CHECKOUT

MODULES = {"setup": "install", "up": "stack", "down": "stack"}
MODULES |= dict.fromkeys(("lint", "setup_tests", "test_go"), "checks")


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1] not in MODULES:
        print(f"Usage: python -m toolchain {'|'.join(MODULES)} [STACK]", file=sys.stderr)
        return 2
    _, verb, *arguments = sys.argv
    os.chdir(CHECKOUT)
    try:
        getattr(import_module(f"toolchain.{MODULES[verb]}"), verb)(*arguments)
    except Failure as failure:
        print(failure, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


sys.exit(main())
