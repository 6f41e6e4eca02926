"""The flags of etcd 3.6 that a file may set. Any other could cost a member its data, its peers or its clients."""

from kubewright.spec import flags
from kubewright.spec.problems import closest

_ALLOWED = """auto-compaction-mode auto-compaction-retention backend-batch-interval backend-batch-limit
    backend-bbolt-freelist-type bootstrap-defrag-threshold-megabytes cipher-suites compact-hash-check-time
    compaction-batch-limit compaction-sleep-interval corrupt-check-time distributed-tracing-address
    distributed-tracing-instance-id distributed-tracing-sampling-rate distributed-tracing-service-name
    downgrade-check-time election-timeout enable-distributed-tracing enable-pprof feature-gates grpc-keepalive-interval
    grpc-keepalive-min-time grpc-keepalive-timeout heartbeat-interval initial-election-tick-advance log-format log-level
    max-concurrent-streams max-request-bytes max-snapshots max-txn-ops max-wals memory-mlock metrics pre-vote
    raft-read-timeout raft-write-timeout snapshot-catchup-entries snapshot-count socket-reuse-address tls-max-version
    tls-min-version warning-apply-duration warning-unary-request-duration watch-progress-notify-interval"""
ALLOWED = _ALLOWED.split()
HARMFUL = {
    "force-new-cluster": "would make each member a cluster of its own, remove it and use `kubewright restore`",
    "unsafe-no-fsync": "would lose writes whenever a machine stops, remove it",
    "strict-reconfig-check": "keeps a change of members from losing the quorum, remove it",
    "wal-dir": "would part each member from its log, remove it and mount the disk at /var/lib/etcd",
    "config-file": "would make etcd ignore all of kubewright's flags, remove it and give each setting here",
    "socket-reuse-port": "would let a second etcd take a member's connections, remove it",
}
_RESERVED = """advertise-client-urls auto-tls cert-file client-cert-allowed-hostname client-cert-auth client-cert-file
    client-crl-file client-key-file data-dir discovery discovery-endpoints discovery-srv discovery-token
    enable-grpc-gateway enable-log-rotation initial-advertise-peer-urls initial-cluster initial-cluster-state
    initial-cluster-token key-file listen-client-http-urls listen-client-urls listen-metrics-urls listen-peer-urls
    log-outputs logger max-learners name peer-auto-tls peer-cert-allowed-cn peer-cert-allowed-hostname peer-cert-file
    peer-client-cert-auth peer-client-cert-file peer-client-key-file peer-crl-file peer-key-file
    peer-skip-client-san-verification peer-trusted-ca-file quota-backend-bytes trusted-ca-file"""
RESERVED = _RESERVED.split()
INSTEAD = {"quota-backend-bytes": "etcd.quota_mib", "listen-metrics-urls": "addons.control_plane_metrics"}
#: etcd's defaults, which the API server counts on.
LOWEST = {"max-request-bytes": 1572864, "max-txn-ops": 128}
#: etcd reads these only once it starts to serve, or takes any other word for its default.
CHOICES = {"metrics": ("basic", "extensive"), "backend-bbolt-freelist-type": ("map", "array")}
CIPHER_SUITE = r"TLS_ECDHE_(ECDSA|RSA)_WITH_(AES_128_GCM_SHA256|AES_256_GCM_SHA384|CHACHA20_POLY1305(_SHA256)?)"


def flag(text: str) -> str:
    name = flags.name_of(text)
    if name in HARMFUL:
        raise ValueError(HARMFUL[name])
    if name in RESERVED:
        raise ValueError(flags.reserved(INSTEAD.get(name)))
    if name not in ALLOWED:
        guess = closest(name.removeprefix("experimental-"), ALLOWED)
        fix = f"did you mean {guess}?" if guess else f"use one of {', '.join(ALLOWED)}"
        raise ValueError(f"is not a flag of etcd that a file may set, {fix}")
    return name
