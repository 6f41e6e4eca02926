"""The pinned charts, rendered by Helm with kubewright's values."""

import functools
import json
import re

import pytest
import yaml

from kubewright.catalog import versions
from kubewright.render.addons import cloud
from kubewright.render.addons.builtin import CHARTS
from tests.support import charts
from tests.unit.render.addons.samples import CLUSTER_ID, DIGEST, PODS, release_of, spec_of

OWN_TAINT = "example.org/dedicated"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"
NOT_READY = "node.kubernetes.io/not-ready"
WORKLOADS = ("Deployment", "DaemonSet", "Job")


def spec_with(name):
    return spec_of(name, control={"taints": [f"{OWN_TAINT}=yes:NoSchedule"]})


@functools.cache
def objects(name):
    spec = spec_with(name)
    return charts.rendered(release_of(name, spec), spec)


def of_kind(name, *kinds):
    return [each for each in objects(name) if each["kind"] in kinds]


def pod(name, kind):
    (workload,) = of_kind(name, kind)
    return workload["spec"]["template"]


def containers(template):
    return template["spec"].get("initContainers", []) + template["spec"]["containers"]


def variables(container):
    return {each["name"]: each.get("value") for each in container["env"]}


def tolerates(pod_spec, key):
    return any(
        each.get("key", key) == key and each.get("operator") == "Exists" and each.get("effect") != "NoExecute"
        for each in pod_spec["tolerations"]
    )


def unknown_keys(values, known, path=""):
    """A mapping that the chart leaves empty takes any key."""
    for key, value in values.items():
        if key not in known:
            yield f"{path}{key}"
        elif isinstance(value, dict) and known[key]:
            yield from unknown_keys(value, known[key], f"{path}{key}.")


@pytest.mark.parametrize("name", CHARTS)
def test_the_chart_is_the_pinned_one_and_knows_our_keys(name):
    release = release_of(name, spec_with(name))
    about, defaults = (yaml.safe_load(charts.show(release, part)) for part in ("chart", "values"))
    assert (about["name"], about["version"]) == (release.chart.name, release.chart.version)
    # What the templates read although values.yaml has no default for it. The tests below see these take effect.
    undeclared = {
        "metrics-server": r"\w+Probe\.timeoutSeconds",
        "cinder-csi": r"secret\.name|storageClass\.custom",
        "flannel": r"flannel\.backendPort",
        "calico": r"installation\.\w+",
        "local-storage": r"storageClass\.provisionerName|health\.\w+Probe\.(timeoutSeconds|failureThreshold)",
        "load-balancer": r"controller\.securityContext\.seccompProfile",
        "gateway": r"podSecurityContext\.sysctls",
    }.get(name, "")
    assert [key for key in unknown_keys(release.values, defaults) if not re.fullmatch(undeclared, key)] == []


@pytest.mark.parametrize("name", CHARTS)
def test_the_listed_images_are_those_of_the_pods(name):
    spec = spec_with(name)
    preloaded = {versions.image_name(versions.artifact(image, spec.kubernetes.version)) for image in versions.IMAGES}
    used = {each["image"] for found in of_kind(name, *WORKLOADS) for each in containers(found["spec"]["template"])}
    if name == "calico":  # Its operator starts the others, at the chart's version.
        version = yaml.safe_load(charts.show(release_of(name, spec), "values"))["calicoctl"]["tag"]
        used |= {f"quay.io/calico/{part}:{version}" for part in ("cni", "kube-controllers", "node", "typha")}
    assert used
    assert used - preloaded == set(release_of(name, spec).chart.images)


@pytest.mark.parametrize("name", CHARTS)
def test_pods_fit_on_controllers_and_stay_off_drained_nodes(name):
    assert of_kind(name, *WORKLOADS)
    for workload in of_kind(name, *WORKLOADS):
        template = workload["spec"]["template"]["spec"]
        starts_nodes = release_of(name, spec_with(name)).before_nodes
        needed = [CONTROL_PLANE, OWN_TAINT, *([NOT_READY, UNINITIALIZED] if starts_nodes else [])]
        assert [key for key in needed if not tolerates(template, key)] == []
        assert workload["kind"] == "DaemonSet" or not tolerates(template, "node.kubernetes.io/unschedulable")
    assert not of_kind(name, "PodDisruptionBudget")


@pytest.mark.parametrize("name", CHARTS)
def test_no_pod_mounts_the_nodes_keys_or_usr(name):
    volumes = [
        each for found in of_kind(name, *WORKLOADS) for each in found["spec"]["template"]["spec"].get("volumes", [])
    ]
    paths = [each["hostPath"]["path"] for each in volumes if "hostPath" in each]
    assert [path for path in paths if path.startswith(("/usr", "/etc/kubernetes"))] == []


def test_metrics_server_verifies_kubelets():
    (container,) = containers(pod("metrics-server", "Deployment"))
    assert "--kubelet-preferred-address-types=InternalIP" in container["args"]
    assert not [flag for flag in container["args"] if "insecure" in flag]
    probe = container["readinessProbe"]
    assert (probe["httpGet"]["path"], probe["initialDelaySeconds"], probe["timeoutSeconds"]) == ("/readyz", 0, 3)


def test_network_policy_needs_no_crds():
    (container,) = containers(pod("network-policy", "DaemonSet"))
    assert not [flag for flag in container["args"] if "admin" in flag]


def test_flannel():
    (config,) = of_kind("flannel", "ConfigMap")
    expected = {"Network": PODS, "EnableNFTables": True, "Backend": {"Type": "vxlan", "Port": 8472}}
    assert json.loads(config["data"]["net-conf.json"]) == expected
    assert "--iface-can-reach=10.0.0.0" in containers(pod("flannel", "DaemonSet"))[-1]["command"]


def test_cilium():
    (config,) = (each["data"] for each in of_kind("cilium", "ConfigMap") if each["metadata"]["name"] == "cilium-config")
    expected = {
        "ipam": "kubernetes",
        "routing-mode": "tunnel",
        "tunnel-protocol": "vxlan",
        "tunnel-port": "8472",
        "kube-proxy-replacement": "false",
        "cni-chaining-mode": "portmap",
    }
    assert {key: config[key] for key in expected} == expected
    for kind in ("DaemonSet", "Deployment"):
        template = pod("cilium", kind)
        found = variables(template["spec"]["containers"][0])
        assert (found["KUBERNETES_SERVICE_HOST"], found["KUBERNETES_SERVICE_PORT"]) == ("127.0.0.1", "6444")
        assert template["spec"]["hostNetwork"]
    assert not of_kind("cilium", "Secret")


def test_ciliums_operator_fits_one_node_and_can_be_updated_there():
    spec = spec_of("cilium", control={"count": 1}, workers=0)
    (operator,) = (each for each in charts.rendered(release_of("cilium", spec), spec) if each["kind"] == "Deployment")
    assert operator["spec"]["replicas"] == 1
    assert operator["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"] in (1, "100%")


def test_calico():
    (installation,) = of_kind("calico", "Installation")
    network = installation["spec"]["calicoNetwork"]
    assert [(pool["cidr"], pool["encapsulation"]) for pool in network["ipPools"]] == [(PODS, "VXLAN")]
    assert (network["bgp"], network["linuxDataplane"]) == ("Disabled", "Nftables")
    assert network["nodeAddressAutodetectionV4"] == {"kubernetes": "NodeInternalIP"}
    assert installation["spec"]["flexVolumePath"] == "None"
    assert tolerates({"tolerations": installation["spec"]["controlPlaneTolerations"]}, NOT_READY)
    assert not of_kind("calico", "APIServer", "Goldmane", "Whisker")


def test_calicos_installation_has_only_fields_of_its_crd():
    def strangers(value, schema):
        if isinstance(value, list):
            return [key for each in value for key in strangers(each, schema["items"])]
        if not isinstance(value, dict) or "properties" not in schema:
            return [] if value in schema.get("enum", [value]) else [value]
        known = schema["properties"]
        return [bad for key in value for bad in (strangers(value[key], known[key]) if key in known else [key])]

    definitions = {each["spec"]["names"]["kind"]: each for each in of_kind("calico", "CustomResourceDefinition")}
    schema = definitions["Installation"]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    assert strangers(of_kind("calico", "Installation")[0], schema) == []


def test_the_cloud_controller_needs_nothing_of_the_cluster_but_its_api():
    template = pod("cloud-controller", "DaemonSet")
    (container,) = containers(template)
    assert (template["spec"]["hostNetwork"], template["spec"]["dnsPolicy"]) == (True, "Default")
    assert variables(container)["KUBERNETES_SERVICE_HOST"] == "127.0.0.1"
    assert "--controllers=cloud-node,cloud-node-lifecycle,service" in container["args"]
    assert template["spec"]["nodeSelector"].items() <= spec_with("cloud-controller").controllers[0].labels.items()


@pytest.mark.parametrize(("name", "kind"), [("cloud-controller", "DaemonSet"), ("cinder-csi", "Deployment")])
def test_cloud_pods_read_our_secret_on_controllers(name, kind):
    template = pod(name, kind)
    assert template["spec"]["nodeSelector"] == {CONTROL_PLANE: ""}
    container = containers(template)[-1]
    (mount,) = (each["name"] for each in container["volumeMounts"] if each["mountPath"] == "/etc/config")
    assert {"name": mount, "secret": {"secretName": "cloud-config"}} in template["spec"]["volumes"]
    assert variables(container)["CLOUD_CONFIG"] == "/etc/config/cloud.conf"
    assert template["metadata"]["annotations"]["kubewright.io/cloud-config"] == DIGEST
    assert not of_kind(name, "Secret")


def test_cinders_pod_on_every_node_is_given_no_secret():
    assert "secret" not in yaml.safe_dump(pod("cinder-csi", "DaemonSet")).lower()
    names = {each["metadata"]["name"] for each in of_kind("cinder-csi", *WORKLOADS)}
    assert names == {cloud.CINDER_CONTROLLER, cloud.CINDER_NODE_PLUGIN}


@pytest.mark.parametrize(("name", "kind"), [("cloud-controller", "DaemonSet"), ("cinder-csi", "Deployment")])
def test_what_the_cluster_makes_carries_its_name_and_id(name, kind):
    assert variables(containers(pod(name, kind))[-1])["CLUSTER_NAME"] == f"c-{CLUSTER_ID}"


def test_cinder_is_the_one_default_class():
    (found,) = of_kind("cinder-csi", "StorageClass")
    (driver,) = of_kind("cinder-csi", "CSIDriver")
    assert found["provisioner"] == driver["metadata"]["name"]
    assert found["metadata"]["annotations"] == {"storageclass.kubernetes.io/is-default-class": "true"}
    assert (found["volumeBindingMode"], found["allowVolumeExpansion"]) == ("WaitForFirstConsumer", True)
