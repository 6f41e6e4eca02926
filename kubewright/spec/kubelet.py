"""The fields of KubeletConfiguration v1beta1 in Kubernetes 1.32 to 1.37.

The kubelet ignores a field that it does not know, and does not start on one of the wrong type.
"""

from collections.abc import Mapping
from typing import Annotated, Any

from kubewright.spec import values
from kubewright.spec.constraints import Check, Text
from kubewright.spec.flags import reserved
from kubewright.spec.problems import closest

RESERVED = """address apiVersion authentication authorization cgroupDriver clusterDNS clusterDomain
    containerRuntimeEndpoint enableServer healthzBindAddress healthzPort imageServiceEndpoint kind podCIDR port
    providerID registerNode registerWithTaints resolvConf rotateCertificates runOnce serverTLSBootstrap tlsCertFile
    tlsPrivateKeyFile"""
INSTEAD = {
    "clusterDNS": "network.services",
    "clusterDomain": "kubernetes.cluster_domain",
    "podCIDR": "network.pods",
    "registerWithTaints": "taints",
    "resolvConf": "network.dns_servers",
}
_FIELDS: dict[object, str] = {
    bool: """cgroupsPerQOS cpuCFSQuota enableContentionProfiling enableControllerAttachDetach enableDebugFlagsHandler
        enableDebuggingHandlers enableProfilingHandler enableSystemLogHandler enableSystemLogQuery failCgroupV1
        failSwapOn kernelMemcgNotification localStorageCapacityIsolation makeIPTablesUtilChains
        mergeDefaultEvictionSettings protectKernelDefaults seccompDefault serializeImagePulls singleProcessOOMKill""",
    int: """containerLogMaxFiles containerLogMaxWorkers eventBurst eventRecordQPS evictionMaxPodGracePeriod
        imageGCHighThresholdPercent imageGCLowThresholdPercent iptablesDropBit iptablesMasqueradeBit kubeAPIBurst
        kubeAPIQPS maxOpenFiles maxParallelImagePulls maxPods nodeLeaseDurationSeconds nodeStatusMaxImages oomScoreAdj
        podPidsLimit podsPerCore readOnlyPort registryBurst registryPullQPS""",
    float: "memoryThrottlingFactor",
    Annotated[str, Text("line")]: """cgroupRoot configMapAndSecretChangeDetectionStrategy
        containerLogMaxSize contentType cpuManagerPolicy hairpinMode imagePullCredentialsVerificationPolicy
        kubeReservedCgroup kubeletCgroups memoryManagerPolicy
        memoryReservationPolicy podLogsDir reservedSystemCPUs showHiddenMetricsForVersion staticPodPath staticPodURL
        systemCgroups systemReservedCgroup tlsMinVersion topologyManagerPolicy topologyManagerScope volumePluginDir""",
    Annotated[str, Check(values.duration)]: """containerLogMonitorInterval cpuCFSQuotaPeriod cpuManagerReconcilePeriod
        evictionPressureTransitionPeriod fileCheckFrequency httpCheckFrequency imageMaximumGCAge imageMinimumGCAge
        nodeStatusReportFrequency nodeStatusUpdateFrequency runtimeRequestTimeout shutdownGracePeriod
        shutdownGracePeriodCriticalPods streamingConnectionIdleTimeout syncFrequency volumeStatsAggPeriod""",
    list[str]: "allowedUnsafeSysctls enforceNodeAllocatable preloadedImagesVerificationAllowlist tlsCipherSuites",
    list[int]: "tlsCurvePreferences",
    list[Any]: "reservedMemory shutdownGracePeriodByPodPriority",
    dict[str, bool]: "featureGates",
    dict[str, str]: """cpuManagerPolicyOptions defaultPodSysctls evictionHard evictionMinimumReclaim evictionSoft
        evictionSoftGracePeriod kubeReserved qosReserved systemReserved topologyManagerPolicyOptions""",
    dict[str, list[str]]: "staticPodURLHeader",
    dict[str, Any]: "crashLoopBackOff logging memorySwap tracing userNamespaces",
}
TYPES = {name: kind for kind, names in _FIELDS.items() for name in names.split()}
#: The first minor release of each field that 1.32 lacks.
SINCE = {
    "imagePullCredentialsVerificationPolicy": 33,
    "mergeDefaultEvictionSettings": 33,
    "preloadedImagesVerificationAllowlist": 33,
    "userNamespaces": 33,
    "memoryReservationPolicy": 36,
    "tlsCurvePreferences": 36,
    "defaultPodSysctls": 37,
}
_BY_LOWER_CASE = {name.lower(): name for name in (*TYPES, *RESERVED.split())}


def setting(text: str) -> str:
    name = _BY_LOWER_CASE.get(text.lower())
    if name is None:
        guess = closest(text, _BY_LOWER_CASE.values())
        fix = f"did you mean {guess}?" if guess else "use a field of the configuration file and not a flag"
        raise ValueError(f"is not a field of KubeletConfiguration, {fix}")
    if name not in TYPES:
        raise ValueError(reserved(INSTEAD.get(name)))
    return name


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in over.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if nested else value
    return result
