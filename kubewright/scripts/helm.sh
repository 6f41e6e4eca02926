#!/bin/sh
# Runs Helm for one release. Each verb first ends the Helm that an earlier call, perhaps of a killed run, left.
# Usage: helm.sh RELEASE clear
#        helm.sh RELEASE put <values-on-one-line-then-chart
#        helm.sh RELEASE run SECONDS HELM ARGUMENT... <secret-values
#        helm.sh RELEASE ask SECONDS HELM ARGUMENT... <secret-values    keeps the chart, and gives Helm's output
set -eu
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
umask 077
work=/run/kubewright-helm/$1 verb=$2
shift 2

mkdir -p "$(dirname "$work")"
exec 9>"$work.lock"
tries=0
until flock -n 9; do
    tries=$((tries + 1))
    if [ "$tries" -gt 100 ]; then
        echo "an earlier Helm still holds $work.lock" >&2
        exit 1
    fi
    if [ -s "$work/pid" ]; then
        kill -s "$([ "$tries" -lt 50 ] && echo TERM || echo KILL)" "$(cat "$work/pid")" 2>/dev/null || true
    fi
    sleep 0.2
done

case $verb in
clear)
    rm -rf "$work"
    ;;
put)
    rm -rf "$work"
    mkdir "$work"
    IFS= read -r values
    printf '%s\n' "$values" >"$work/values.json"
    cat >"$work/chart.tgz"
    ;;
run | ask)
    seconds=$1 status=0
    shift
    mkdir -p "$work"
    cd "$work"
    # shellcheck disable=SC2016 # The inner shell's own process id, which Helm takes over.
    said=$(HOME=$work timeout -k 5 "$seconds" sh -c 'echo $$ >pid; exec "$@"' helm "$@" 2>&1 >output) || status=$?
    if [ "$verb" = ask ] && [ "$status" = 0 ]; then
        printf '\nkubewright: output=%s\n' "$(base64 -w0 output)"
        rm output pid
    else
        cd /
        rm -rf "$work"
    fi
    # Not as a failure, which would be shown before secrets are taken out of it.
    printf '\nkubewright: status=%s\n' "$status"
    printf 'kubewright: said=%s\n' "$(printf %s "$said" | base64 -w0)"
    ;;
esac
