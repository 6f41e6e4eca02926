#!/bin/sh
# Says whether the system has installed an update that takes effect only with a reboot.
set -u
export LC_ALL=C PATH=/usr/sbin:/usr/bin:/sbin:/bin

asks() {
    # Debian, Ubuntu and Flatcar; Fedora CoreOS.
    if [ -e /run/reboot-required ] || [ -e /run/ostree/staged-deployment ]; then return 0; fi
    # The RHEL family. Its status is 1 for an error too, so this goes by the words.
    command -v needs-restarting >/dev/null && needs-restarting --reboothint 2>/dev/null | grep -q '^Reboot is required'
}

if asks; then echo "kubewright: reboot=yes"; fi
