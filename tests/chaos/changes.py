"""Edits of the cluster file. `fresh` gives numbers that no earlier edit has used."""

#: The offline source has these. A cluster cannot go back a minor release, so it then moves between the last two.
VERSIONS = ("1.33.4", "1.34.0", "1.34.3")
#: With about how many seconds each keeps the nodes busy, at the least.
ORDINARY = {
    "scale workers": 4,
    "replace a worker": 8,
    "replace a controller": 15,
    "swap a controller": 15,
    "flag": 15,
    "kubelet": 5,
}
UPGRADE_SECONDS = 30


def first_cluster():
    pools = {
        "control": {"role": "control-plane", "nodes": list("abc"), "replace": {}, "schedulable": True},
        "workers": {"role": "worker", "nodes": list("ab"), "replace": {}},
    }
    return {"kubernetes": {"version": VERSIONS[0], "api_server_flags": {}}, "local": {}, "pools": pools}


def generations(name, cluster):
    """By node."""
    pools = cluster["pools"].items()
    return {f"{name}-{title}-{key}": pool["replace"].get(key, 0) for title, pool in pools for key in pool["nodes"]}


def ordinary(cluster, chance, fresh):
    """Returns its kind."""
    control, workers = cluster["pools"]["control"], cluster["pools"]["workers"]
    kind = chance.choice(list(ORDINARY))
    pool = control if "controller" in kind else workers
    key = chance.choice(pool["nodes"])
    if kind.startswith("replace"):
        pool["replace"][key] = next(fresh)
    elif kind == "flag":
        cluster["kubernetes"]["api_server_flags"]["event-ttl"] = f"{60 + next(fresh)}m"
    elif kind == "kubelet":
        workers["kubelet"] = {"maxPods": 50 + next(fresh)}
    else:
        shrinks = pool is workers and len(pool["nodes"]) > 2
        if shrinks or pool is control:
            pool["nodes"].remove(key)
            pool["replace"].pop(key, None)
        if not shrinks:
            pool["nodes"].append(f"n{next(fresh)}")
    return kind


def upgrade(cluster):
    kubernetes = cluster["kubernetes"]
    kubernetes["version"] = VERSIONS[2 if kubernetes["version"] == VERSIONS[1] else 1]
    return f"version {kubernetes['version']}"


def bad_setting(cluster, chance, fresh):
    """One that only a node can know to be bad."""
    name = chance.choice(list(cluster["pools"]))
    pool = cluster["pools"][name]
    if chance.random() < 0.5:
        pool["kubelet"] = pool.get("kubelet", {}) | {"kubeReserved": {"ephemeral-storage": "900Ti"}}
        return f"more reserved disk than {name} have"
    path = "/etc/systemd/system/kubelet.service.d/chaos.conf"
    pool["files"] = [{"path": path, "content": "[Service]\nExecStartPre=/bin/false\n"}]
    pool["kubelet"] = {"maxPods": 50 + next(fresh)}
    return f"a drop-in that ends the kubelets of {name}"
