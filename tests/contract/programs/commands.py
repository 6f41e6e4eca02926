"""A resource for each quirk. ROUND is 1 or 2; each command notes its run in a file named after its resource."""

import os
from pathlib import Path

import pulumi
from pulumi_command import local, remote

ROUND, PORT, CLOSED_PORT = (int(os.environ[name]) for name in ("ROUND", "PORT", "CLOSED_PORT"))
FIRST = ROUND == 1


def hop(host_key="host", login="login", **more):
    settings = {"host": "127.0.0.1", "port": PORT, "user": "tester", "dial_error_limit": 2}
    return settings | {"host_key": Path(f"{host_key}.pub").read_text(), "private_key": Path(login).read_text()} | more


def note(name, what):
    return f'echo "{what}" >>{name}.ran'


def here(name, **inputs):
    return local.Command(name, **{"create": note(name, "create")} | inputs)


def there(name, **inputs):
    return remote.Command(name, **{"connection": hop(), "create": note(name, "create")} | inputs)


here("same")
here("stdin", stdin=str(ROUND))
here("only-delete", delete=f"true {ROUND}")
here("only-logging", logging=local.Logging.NONE if FIRST else local.Logging.STDOUT)
here("with-update", stdin=str(ROUND), update=note("with-update", "update"))
here(
    "trigger",
    triggers=[ROUND],
    stdin=str(ROUND),
    create=note("trigger", "create $(cat)"),
    update=note("trigger", "update"),
    delete=note("trigger", "delete $(cat)"),
)
for name, passed in {"previous": None, "no-previous": False}.items():
    seen = note(name, "${PULUMI_COMMAND_STDOUT-unset}")
    here(name, create="echo before", update=seen, stdin=str(ROUND), add_previous_output_in_env=passed)
here("output", create="cat; echo; echo; echo aside >&2", stdin=pulumi.Output.secret("hidden"))
there("connection", connection=hop(per_dial_timeout=10 + ROUND), add_previous_output_in_env=False)
there("remote-previous", create="echo before", update=note("remote-previous", "update"), stdin=str(ROUND))
there("allowed", environment={"ALLOWED": "yes"}, create="echo $ALLOWED; tty || true")
there("proxied", connection=hop(proxy=hop()), create="cat", stdin="through")
there("deadline", create="sleep 2; echo late", opts=pulumi.ResourceOptions(custom_timeouts=pulumi.CustomTimeouts("1s")))
there("no-script", connection=hop(port=CLOSED_PORT), create=None)

if FIRST:
    there(
        "removed",
        stdin="stored",
        environment={"ALLOWED": "too"},
        delete=note("removed", "delete $(cat) $ALLOWED"),
    )
else:
    here(
        "fails",
        create="echo out-$((1+1)); echo err-$((2+2)) >&2; exit 3",
        stdin="from-stdin",
        logging=local.Logging.NONE,
    )
    here(
        "local-deadline",
        create="exec sleep 60",
        opts=pulumi.ResourceOptions(custom_timeouts=pulumi.CustomTimeouts("1s")),
    )
    there("refused-variable", environment={"OTHER": "no"})
    there("closed-port", connection=hop(port=CLOSED_PORT))
    there("wrong-host-key", connection=hop("other"))
    there("rsa-host-key", connection=hop("rsa"))
    there("wrong-login", connection=hop(login="other"))
    there("wrong-bastion-key", connection=hop(proxy=hop("other")))
    there("wrong-key-behind-bastion", connection=hop("other", proxy=hop()))
    there("stale-agent", connection=hop(agent_socket_path=str(Path("gone").absolute())))
