"""The upstream pod networks. All use VXLAN, which passes port security, and take their MTU from the node's link."""

from kubewright.base import layout
from kubewright.catalog.charts import CHARTS, NETWORK_POLICY_IMAGE
from kubewright.render.addons import pods
from kubewright.render.addons.pods import Values
from kubewright.render.addons.release import Release
from kubewright.spec import rotation
from kubewright.spec.model import Spec


def releases(spec: Spec, node_link: str) -> list[Release]:
    plugin = spec.network.plugin
    found = []
    if plugin != "builtin" and plugin != "none":
        if plugin == "flannel":
            values = _flannel(spec, node_link)
        else:
            values = _cilium(spec) if plugin == "cilium" else _calico(spec)
        namespace = "tigera-operator" if plugin == "calico" else "kube-system"
        found.append(Release(plugin, namespace, CHARTS[plugin], values, before_nodes=True, wait_seconds=600))
    if spec.addons.network_policy:
        found.append(Release("network-policy", "kube-system", CHARTS["network-policy"], _network_policy(spec)))
    return found


def _network_policy(spec: Spec) -> Values:
    return {
        "image": pods.image(NETWORK_POLICY_IMAGE),
        "adminNetworkPolicy": False,
        "daemonset": {
            # A node without it enforces nothing.
            "tolerations": [{"operator": "Exists"}],
            # The chart has no annotations for its pods.
            "extraEnv": [{"name": "KUBEWRIGHT_STARTED_WITH", "value": rotation.started_with(spec)}],
        },
    }


def _flannel(spec: Spec, node_link: str) -> Values:
    return {
        "podCidr": str(spec.network.pods),
        "flannel": {
            "backend": "vxlan",
            # It would take port 8081 on every address of the host.
            "healthz": {"port": 0},
            "backendPort": layout.VXLAN_PORT,
            "enableNFTables": spec.kubernetes.proxy_mode == "nftables",
            "args": ["--ip-masq", "--kube-subnet-mgr", *_flannel_link(spec, node_link)],
        },
    }


def _flannel_link(spec: Spec, node_link: str) -> list[str]:
    """Unless it is told what to reach, flannel takes the default route's link, and there perhaps the VIP."""
    # That host reaches itself by loopback. `--iface` is tried first, and matches there alone.
    return [*([f"--iface={node_link}"] if spec.ssh else []), f"--iface-can-reach={node_link}"]


def _cilium(spec: Spec) -> Values:
    return {
        "k8sServiceHost": "127.0.0.1",
        "k8sServicePort": str(layout.BALANCER_PORT),
        "kubeProxyReplacement": "false",
        "ipam": {"mode": "kubernetes"},
        "routingMode": "tunnel",
        "tunnelProtocol": "vxlan",
        "tunnelPort": layout.VXLAN_PORT,
        # Beside kube-proxy, nothing else serves hostPort.
        "cni": {"chainingMode": "portmap"},
        # Preloaded images go by their tags.
        "image": {"useDigest": False},
        # The agent then runs Envoy itself, when a policy needs it.
        "envoy": {"enabled": False},
        # Its certificates would be made by the chart, and expire with nothing to renew them.
        "hubble": {"enabled": False},
        "rollOutCiliumPods": True,
        "podAnnotations": pods.annotations(spec),
        "operator": {
            "image": {"useDigest": False},
            # Two cannot share a node.
            "replicas": min(2, len(spec.controllers)),
            "updateStrategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
            "tolerations": pods.tolerations(spec, *pods.NEW_NODE_TAINTS),
            "rollOutPods": True,
            "podAnnotations": pods.annotations(spec),
        },
    }


def _calico(spec: Spec) -> Values:
    tolerations = pods.tolerations(spec, *pods.NEW_NODE_TAINTS)
    annotated = {"spec": {"template": {"metadata": {"annotations": pods.annotations(spec)}}}}
    return {
        "installation": {
            "cni": {"type": "Calico"},
            "calicoNetwork": {
                "bgp": "Disabled",
                "ipPools": [{"cidr": str(spec.network.pods), "encapsulation": "VXLAN", "natOutgoing": "Enabled"}],
                "nodeAddressAutodetectionV4": {"kubernetes": "NodeInternalIP"},
                "linuxDataplane": spec.kubernetes.proxy_mode.capitalize(),
            },
            # The default is under /usr, which some systems keep read-only.
            "flexVolumePath": "None",
            # Typha gets these in place of its own, and no node is Ready without it.
            "controlPlaneTolerations": tolerations,
            "calicoNodeDaemonSet": annotated,
            "typhaDeployment": annotated,
            "calicoKubeControllersDeployment": annotated,
        },
        "apiServer": {"enabled": False},
        "goldmane": {"enabled": False},
        "whisker": {"enabled": False},
        "tolerations": tolerations,
        "priorityClassName": "system-cluster-critical",
        "podAnnotations": pods.annotations(spec),
    }
