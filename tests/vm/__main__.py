import sys
from pathlib import Path

from tests import soak

SHARDS = {path.stem.removeprefix("test_"): [path] for path in sorted(Path(__file__).parent.glob("test_*.py"))}

sys.exit(soak.run("python -m tests.vm", SHARDS, []))
