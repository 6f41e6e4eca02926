"""examples/own-program on Pulumi's mocks, with a made-up cloud."""

import runpy

import pulumi

from tests.graph.mocks import Monitor, Providers, Run, answering, finish, in_clear
from tests.graph.samples import CLOUD
from tests.support.stack import CHECKOUT


def test_the_programs_own_step_waits_for_the_cluster_and_keeps_its_kubeconfig_secret(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBEWRIGHT_HOME", str(tmp_path))
    providers = Providers({})
    monitor = Monitor(providers)
    pulumi.runtime.set_mocks(providers, monitor=monitor, project="shop", stack="dev", preview=False)
    settings = {"flavor": "small", "image": "debian-13", "externalNetwork": "public", "teams": '["web", "data"]'}
    pulumi.runtime.set_all_config({f"shop:{key}": value for key, value in settings.items()})

    with answering(CLOUD):
        program = runpy.run_path(str(CHECKOUT / "examples/own-program/__main__.py"))
    finish()

    run = Run(program["cluster"], providers.inputs, monitor.requests, providers.state)
    assert {"smoke-test", "shop-dev-data-2/join", "signing-key"} <= run.before("signing-secret")
    assert "client-key-data" in run["signing-secret"]["environment"]["CLUSTER"]
    assert "client-key-data" not in str(in_clear(run.inputs["signing-secret"]))
