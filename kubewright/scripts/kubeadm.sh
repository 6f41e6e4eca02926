#!/bin/sh
# Describes what another installer runs on a host, one `key=value` a line, and changes nothing.
# Usage: kubeadm.sh
set -u
export LC_ALL=C PATH=/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/bin:/opt/bin:/snap/bin

say() { printf 'kubewright: %s=%s\n' "$1" "$2"; }
packed() { base64 | tr -d '\n'; }

say hostname "$(uname -n)"
say kubectl "$(command -v kubectl)"
for unit in kubelet containerd etcd; do
    pid=$(systemctl show --property=MainPID --value $unit.service)
    [ "${pid:-0}" != 0 ] || continue
    say "$unit.command" "$(packed <"/proc/$pid/cmdline")"
    say "$unit.environment" "$(grep -ziE '^(ETCD_[A-Z_]*|(https?|no)_proxy)=' "/proc/$pid/environ" | packed)"
    say "$unit.program" "/proc/$pid/exe"
done
# The kubelet reads every file there that is not hidden, whatever its ending.
for file in /etc/kubernetes/manifests/*; do
    [ ! -f "$file" ] || say manifest "$file"
done
exit 0
