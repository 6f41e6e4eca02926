#!/bin/sh
# Pulumi, with defaults for whatever the user has not set up. `make setup` installs this as .venv/bin/pulumi.
set -eu
toolchain=@TOOLCHAIN@
offline=@OFFLINE@
venv_bin=@VENV_BIN@
checkout=@CHECKOUT@

if [ ! -x "$toolchain/bin/pulumi" ]; then
    echo "Pulumi is gone from $toolchain. Run 'make setup'." >&2
    exit 127
fi

# Plugins stay in the toolchain's own PULUMI_HOME; a login stays in the user's.
logins=${PULUMI_CREDENTIALS_PATH:-${PULUMI_HOME:-$HOME/.pulumi}}
if [ "${1-}" = login ] || [ "${1-}" = logout ]; then
    export PULUMI_CREDENTIALS_PATH="$logins"
elif [ -z "${PULUMI_BACKEND_URL-}" ] || [ -z "${PULUMI_PARALLEL-}" ] ||
    [ -z "${PULUMI_CONFIG_PASSPHRASE+set}${PULUMI_CONFIG_PASSPHRASE_FILE-}" ]; then
    # What `kubewright env` prints.
    defaults=$(PYTHONPATH=$checkout "$venv_bin/python" -P -S -X utf8 -m kubewright.scaffold.environment)
    eval "$defaults"
fi
if [ -n "${PULUMI_ACCESS_TOKEN-}" ] || grep -Eqs '"current": *"[^"]|pulumiSecureStore' "$logins/credentials.json"; then
    export PULUMI_CREDENTIALS_PATH="$logins"
fi
export PULUMI_HOME="$toolchain/home"

export PULUMI_SKIP_UPDATE_CHECK="${PULUMI_SKIP_UPDATE_CHECK:-true}"
# A preview writes no checkpoint, yet the engine would build one twice for each step and throw it away.
for word; do
    case $word in
    --non-interactive | --*=*) continue ;;
    preview) export PULUMI_SKIP_CHECKPOINTS="${PULUMI_SKIP_CHECKPOINTS:-true}" ;;
    esac
    break
done
if [ "$offline" = true ]; then
    export PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true
fi
case :$PATH: in
*:"$venv_bin":*) ;;
*) PATH=$venv_bin:$PATH ;;
esac
exec "$toolchain/bin/pulumi" "$@"
