#!/bin/sh
# Describes a host, one `key=value` a line, and changes nothing that lasts.
# Usage: facts.sh [etcd] [MODULES]. With `etcd`, it times the disk too.
set -u
export LC_ALL=C PATH=/usr/sbin:/usr/bin:/sbin:/bin
state=/var/lib/kubewright

say() { printf 'kubewright: %s=%s\n' "$1" "$2"; }
holds_files() { [ -n "$(find "$1/" -mindepth 1 -maxdepth 1 ! -name lost+found 2>/dev/null | head -n 1)" ]; }
nearest() {
    path=$1
    until [ -d "$path" ]; do path=$(dirname "$path"); done
    echo "$path"
}
resolvers() { sed -n 's/^[[:space:]]*nameserver[[:space:]]*\([^[:space:]]*\).*/\1/p' "$1" 2>/dev/null | tr '\n' ' '; }

say time "$(date +%s)"
say arch "$(uname -m)"
say kernel "$(uname -r)"
say cluster_id "$(cat $state/owner 2>/dev/null)"
say name "$(cat $state/name 2>/dev/null)"
say disk_id "$(cat $state/mark 2>/dev/null)"
[ -d /run/systemd/system ] && say systemd yes
systemd-detect-virt --container --quiet 2>/dev/null && say container yes
# Only on x86 does the processor itself tell QEMU's emulation from KVM.
[ "$(uname -m) $(systemd-detect-virt --vm 2>/dev/null)" = "x86_64 qemu" ] && say emulated yes

if [ -n "${SUDO_USER:-}" ]; then
    # The last setting wins. The paragraph in between has those for single commands.
    say sudo_logging "$(sudo -n -l -U "$SUDO_USER" 2>/dev/null | sed '/^Runas and Command-specific/,/^$/d' |
        grep -oE '!?log_(input|stdin)|(NO)?LOG_INPUT' | tail -n 1)"
fi

command -v iptables >/dev/null && say iptables yes
say nft "$(nft --version 2>/dev/null | sed -n 's/^nftables v\([0-9.]*[0-9]\).*/\1/p')"
# The host's own nft may find the names elsewhere, as on Flatcar. kubewright's reads only that file.
grep -qs '^tcp' /etc/protocols || { command -v nft && getent protocols tcp; } >/dev/null 2>&1 || say no_protocols yes
# Debian and Ubuntu package the library apart from the program, and their firewalld needs only the library.
say libnftables "$(dpkg-query --status libnftables1 2>/dev/null | sed -n 's/^Version: \([0-9.]*[0-9]\).*/\1/p')"

if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    say cgroup 2
    say controllers "$(cat /sys/fs/cgroup/cgroup.controllers)"
else
    say cgroup 1
    say controllers "$(cd /sys/fs/cgroup && echo *)"
fi
if [ -e "/lib/modules/$(uname -r)/modules.dep" ]; then
    for module in ${2:-}; do
        # Hardening guides switch a module off with `install NAME /bin/false`.
        if [ ! -d "/sys/module/$module" ] && ! modprobe --show-depends "$module" 2>/dev/null | tail -n 1 | grep -qE '^(insmod|builtin)'; then
            say missing_module "$module"
        fi
    done
fi

say addresses "$(sed -n '/|--/{s/.*|-- //;h;};/32 host LOCAL/{g;p;}' /proc/net/fib_trie | sort -u | tr '\n' ' ')"
say resolvers "$(resolvers /etc/resolv.conf)"
say upstream_resolvers "$(resolvers /run/systemd/resolve/resolv.conf)"
say tcp "$(sed -n 's/^ *[0-9]*: [0-9A-F]*:\([0-9A-F]*\) [^ ]* 0A .*/\1/p' /proc/net/tcp /proc/net/tcp6 2>/dev/null | tr '\n' ' ')"
say udp "$(sed -n 's/^ *[0-9]*: [0-9A-F]*:\([0-9A-F]*\) .*/\1/p' /proc/net/udp | tr '\n' ' ')"

[ -e /etc/kubernetes/pki/ca.crt ] && say foreign /etc/kubernetes/pki/ca.crt
[ -e /etc/kubernetes/pki/etcd/ca.crt ] && say foreign /etc/kubernetes/pki/etcd/ca.crt
holds_files /var/lib/etcd && say foreign /var/lib/etcd
holds_files /var/lib/kubelet/pki && say foreign /var/lib/kubelet/pki

for folder in /opt/kubewright /var/lib/containerd /var/lib/etcd; do
    say free "$folder $(df -Pk "$(nearest $folder)" | tail -n 1 | tr -s ' ' | cut -d ' ' -f 4)"
done
say programs_mount "$(findmnt --noheadings --output OPTIONS --target "$(nearest /opt/kubewright)" 2>/dev/null | tail -n 1)"

if [ "${1:-}" = etcd ]; then
    probe=$(nearest /var/lib/etcd)/.kubewright-sync-probe
    for _ in 1 2 3; do
        began=$(date +%s%N)
        timeout 3 dd if=/dev/zero of="$probe" bs=2300 count=10 oflag=dsync 2>/dev/null
        say sync_microseconds $((($(date +%s%N) - began) / 10000))
    done
    rm -f "$probe"
fi
exit 0
