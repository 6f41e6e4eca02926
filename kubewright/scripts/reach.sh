#!/bin/sh
# Says which servers take no connection from this host, and why. Without bash it says nothing; the join checks again.
# Usage: reach.sh ADDRESS:PORT...  An IPv6 address may be in brackets.
set -u
export LC_ALL=C PATH=/usr/sbin:/usr/bin:/sbin:/bin
command -v bash >/dev/null || exit 0

for server in "$@"; do
    # shellcheck disable=SC2016
    if ! why=$(timeout 4 bash -c ': <"/dev/tcp/${1//[][]/}/$2"' - "${server%:*}" "${server##*:}" 2>&1); then
        why=${why##*: }
        printf 'kubewright: closed=%s: %s\n' "$server" "${why:-no answer, so packets are dropped}"
    fi &
done
wait
