#!/bin/sh
# Lists a member's stored snapshots, and says how many bytes are free beside them.
# Usage: snapshots.sh FOLDER
set -eu
export LC_ALL=C PATH=/usr/sbin:/usr/bin:/sbin:/bin
umask 077
mkdir -p "$1"
cd "$1"
find . -maxdepth 2 -type f -name '*.db' -printf 'kubewright: snapshot=%s %P\n'
echo "kubewright: free=$(df --output=avail --block-size=1 . | tail -n 1)"
