"""The real `Api`, in front of a dictionary."""

import json
from types import SimpleNamespace

from kubewright.remote.api import Api


class FakeApi(Api):
    """By path, `held` has an object, a list of objects, or a status and its text. What it lacks is missing or empty."""

    def __init__(self, held, kubectl=(0, "", "")):
        self.held, self.asked, self.commands = held, [], []

        def run(*command, **_):
            self.commands.append(command)
            return SimpleNamespace(returncode=kubectl[0], stdout=kubectl[1].encode(), stderr=kubectl[2].encode())

        super().__init__(SimpleNamespace(name="c-control-1", run=run), None)

    def request(self, method, path, body=None, kind=""):
        self.asked.append((method, path))
        bare = path.partition("?")[0]
        steps = bare.split("/")[3 if bare.startswith("/api/") else 4 :]
        found = self.held.get(path, self.held.get(bare, [] if len(steps) % 2 else (404, "")))
        if isinstance(found, tuple):
            return found
        return 200, json.dumps({"items": found} if isinstance(found, list) else found)

    @property
    def methods(self):
        return {method for method, _ in self.asked}


def node(name, spec=None, annotations=None, **conditions):
    listed = [{"type": kind, "status": status} for kind, status in ({"Ready": "True"} | conditions).items()]
    metadata = {"name": name, "annotations": annotations or {}}
    return {"metadata": metadata, "spec": spec or {}, "status": {"conditions": listed}}
