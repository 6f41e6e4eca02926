#!/bin/sh
# containerd loads its default profile through this, in place of apparmor_parser.
# Since Linux 6.17, a process from `kubectl exec` or an exec probe has a stacked label, which the profile's rules for
# signals and tracing do not match. Each of those rules gets a twin for that label.
set -eu
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
for profile; do :; done
if [ -f "${profile:-}" ]; then
    sed -i -E '/^ *(signal|ptrace) .* peer=cri-containerd\.apparmor\.d,$/{p;s|peer=(.*),$|peer="\1//\&unconfined",|}' "$profile"
fi
exec apparmor_parser "$@"
