"""A small Pulumi project on the real engine, with a state of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

from toolchain import install


class Project:
    def __init__(self, folder, toolchain, program):
        self.folder, self.pulumi = folder, folder / "bin" / "pulumi"
        self.pulumi.parent.mkdir()
        (folder / "bin" / "python").symlink_to(sys.executable)
        install.write_wrapper(toolchain, self.pulumi.parent)
        runtime = {"name": "python", "options": {"virtualenv": sys.prefix}}
        (folder / "Pulumi.yaml").write_text(json.dumps({"name": "kubewright", "runtime": runtime}))
        (folder / "__main__.py").write_text((Path(__file__).parent / "programs" / program).read_text())
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("PULUMI_", "SSH_"))
        }
        self.environment |= {"HOME": str(folder), "KUBEWRIGHT_HOME": str(folder / "home")}

    def run(self, *arguments, **variables):
        return subprocess.run(
            [self.pulumi, "--non-interactive", *arguments],
            cwd=self.folder,
            env=self.environment | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )

    def ask(self, *arguments, **variables):
        done = self.run(*arguments, **variables)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
