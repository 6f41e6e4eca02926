"""The fields of KubeProxyConfiguration v1alpha1 in Kubernetes 1.32 to 1.37. kube-proxy ignores any other."""

from kubewright.spec.flags import reserved
from kubewright.spec.problems import closest

_FIELDS = """bindAddressHardFail clientConnection configSyncPeriod conntrack enableProfiling featureGates iptables
    logging nftables nodePortAddresses oomScoreAdj showHiddenMetricsForVersion"""
FIELDS = _FIELDS.split()
_RESERVED = """apiVersion bindAddress clusterCIDR detectLocal detectLocalMode healthzBindAddress hostnameOverride kind
    metricsBindAddress mode"""
RESERVED = _RESERVED.split()
INSTEAD = {
    "clusterCIDR": "network.pods",
    "metricsBindAddress": "addons.control_plane_metrics",
    "mode": "kubernetes.proxy_mode",
}
UNUSED = ("ipvs", "portRange", "windowsRunAsService", "winkernel")
_BY_LOWER_CASE = {name.lower(): name for name in (*FIELDS, *RESERVED, *UNUSED)}


def setting(text: str) -> str:
    name = _BY_LOWER_CASE.get(text.lower())
    if name is None:
        guess = closest(text, FIELDS)
        fix = f"did you mean {guess}?" if guess else f"use one of {', '.join(FIELDS)}"
        raise ValueError(f"is not a field of KubeProxyConfiguration, {fix}")
    if name in UNUSED:
        raise ValueError("means nothing in the nftables and iptables modes, remove it")
    if name in RESERVED:
        raise ValueError(reserved(INSTEAD.get(name)))
    return name
