"""A client that writes through the API ten times a second, and calls a two-replica Service, while a cluster changes."""

import base64
import contextlib
import functools
import http.client
import itertools
import json
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from tests.support import checks
from tests.support.stack import eventually

NODE_PORT = 30080
WRITES = "/api/v1/namespaces/traffic/configmaps"


class Traffic:
    def __init__(self, stack, node_ports=True, slowdown=1):
        """Without `node_ports`, the Service is called through the API server's proxy.

        For emulated machines, `slowdown` stretches the pause between requests and the time that each may take.
        """
        self._stack, self._node_ports, self._slowdown = stack, node_ports, slowdown
        self._numbers = itertools.count()
        self.acknowledged = set()
        labels = {"matchLabels": {"app": "shop"}}
        spec = checks.pod_spec("serve")
        spec["containers"][0] |= {
            "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": slowdown, "timeoutSeconds": 3 * slowdown},
            "lifecycle": {"preStop": {"sleep": {"seconds": 2}}},
        }
        apart = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
        spec |= {"terminationGracePeriodSeconds": 3, "topologySpreadConstraints": [{**apart, "labelSelector": labels}]}
        # A replica on a dead node uses up the budget, and by default for as long as a drain waits.
        spec["tolerations"] = [
            {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}
            for key in ("not-ready", "unreachable")
        ]
        deployment, service = checks.web("shop", spec, replicas=2, type="NodePort")
        service["spec"]["ports"][0]["nodePort"] = NODE_PORT
        budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "shop"}}
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "traffic"}}
        objects = namespace, deployment, service, {**budget, "spec": {"minAvailable": 1, "selector": labels}}
        # For kubectl's validation the API server builds its whole schema, and an emulated one stalls over that.
        apply = "apply", "--server-side", "--validate=false", "--filename=-"
        eventually(lambda: stack.kubectl(*apply, stdin="\n".join(map(json.dumps, objects))), 10 * (slowdown - 1))
        eventually(lambda: stack.kubectl("rollout", "status", "deploy/shop", "--timeout=90s"), 90 * (slowdown - 1))

    @contextlib.contextmanager
    def running(self, api_gap=5, service_gap=5):
        """Fails if either was away for longer than that many seconds, or a write that was acknowledged is lost."""
        endpoint = urlsplit(self._stack.outputs["api_endpoint"]).netloc
        options = {"timeout": 4 * self._slowdown, "context": self._tls()}
        api = _Pool(functools.partial(http.client.HTTPSConnection, endpoint, **options))
        nodes = [self._stack.address(node) for node in self._stack.nodes("worker")]
        written, served, stop = [time.monotonic()], [time.monotonic()], threading.Event()

        def write(name):
            if api.ask("POST", WRITES, json.dumps({"metadata": {"name": name}})) == 201:
                self.acknowledged.add(name)
                written.append(time.monotonic())

        def call(number):
            if self._node_ports:
                with contextlib.closing(
                    http.client.HTTPConnection(nodes[number % len(nodes)], NODE_PORT, timeout=2)
                ) as fresh:
                    status = _ask(fresh, "GET", "/")
            else:
                status = api.ask("GET", "/api/v1/namespaces/default/services/shop:80/proxy/")
            if status == 200:
                served.append(time.monotonic())

        def tick():
            with ThreadPoolExecutor(100) as requests:
                while not stop.wait(0.1 * self._slowdown):
                    number = next(self._numbers)
                    requests.submit(write, f"write-{number}")
                    if number % 3 == 0:
                        requests.submit(call, number // 3)

        ticker = threading.Thread(target=tick)
        ticker.start()
        try:
            yield
        finally:
            stop.set()
            ended = time.monotonic()
            ticker.join()
        gaps = [max(b - a for a, b in itertools.pairwise(sorted([*times, ended]))) for times in (written, served)]
        print(f"{len(written) - 1} writes; the API was away {gaps[0]:.1f} s at most, the Service {gaps[1]:.1f} s")
        if gaps[0] > api_gap:
            _, began = max((b - a, a) for a, b in itertools.pairwise(sorted([*written, ended])))
            print("That began at", time.strftime("%T", time.gmtime(time.time() - time.monotonic() + began)))
        assert len(written) > 1 and len(served) > 1
        assert gaps[0] <= api_gap and gaps[1] <= service_gap
        assert not self.lost()

    def lost(self):
        said = eventually(lambda: self._stack.kubectl("get", "--raw", WRITES), 10 * (self._slowdown - 1))
        listed = json.loads(said)["items"]
        return self.acknowledged - {item["metadata"]["name"] for item in listed}

    def _tls(self):
        config = json.loads(self._stack.outputs["kubeconfig"])
        ca, user = config["clusters"][0]["cluster"]["certificate-authority-data"], config["users"][0]["user"]
        pair = self._stack.folder / "traffic.pem"
        pair.write_bytes(b"".join(map(base64.b64decode, user.values())))
        context = ssl.create_default_context(cadata=base64.b64decode(ca).decode())
        context.load_cert_chain(pair)
        return context


class _Pool:
    """Keeps connections, as clients do. One that fails is dropped, and one that hangs holds up no other request."""

    def __init__(self, connect):
        self._connect, self._idle = connect, []

    def ask(self, *request):
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        status = _ask(connection, *request)
        if status and status < 400 and len(self._idle) < 2:
            self._idle.append(connection)
        else:
            connection.close()
        return status


def _ask(connection, method, path, body=None):
    with contextlib.suppress(OSError, http.client.HTTPException):
        connection.request(method, path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        response.read()
        return response.status
    return None
