"""Charts and objects for a cluster's add-ons, and the plan of a change to them."""

import json


def thing(kind, name, namespace=None, version="v1", **rest):
    place = {"namespace": namespace} if namespace else {}
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, **place}, **rest}


def claim(name, namespace=None):
    size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return thing("PersistentVolumeClaim", name, namespace, spec=size)


def planned(stack):
    stack.write(stack.cluster)
    done = stack.kubewright("plan", "--json", check=False)
    stack.printed += done.stdout + done.stderr
    return done.returncode, json.loads(done.stdout)


def write_chart(folder, template):
    (folder / "templates").mkdir(parents=True, exist_ok=True)
    (folder / "Chart.yaml").write_text(f"apiVersion: v2\nname: {folder.name}\nversion: 1.0.0\n")
    (folder / "templates/all.yaml").write_text(template)
