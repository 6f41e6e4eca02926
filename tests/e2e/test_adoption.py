"""The ways in which an adoption could cost a cluster its data, on the smallest one. `make test-adopt` has the rest."""

from tests.support import adoption


def test_a_cluster_survives_a_wrong_file_a_failed_step_a_destroy_and_the_way_back(tmp_path):
    with adoption.running(tmp_path, 42, adoption.stacked, ["node1"], ["node2.example.org"], spare=["new"]) as case:
        stack, census = case.stack, case.census()
        assert any("cannot spare a node" in note for note in case.inspect()["notes"])
        stack.cluster["protect"] = False
        with stack.for_a_moment() as cluster:
            cluster["network"]["services"] = "10.96.0.0/16"
            assert "network.services is 10.96.0.0/16 in the cluster file, and 10.96.0.0/12 in" in stack.refused("up")
        assert case.census() == census

        case.add("workers", "new")
        with stack.for_a_moment() as cluster:
            cluster["kubernetes"]["api_server_flags"]["token-auth-file"] = "/etc/tokens.csv"
            assert "kubeadm's programs run here again" in stack.refused("up")
        with stack.for_a_moment() as cluster:
            cluster["pools"]["workers"]["replace"] = {"node2": 1}
            assert "node2.example.org cannot be removed" in stack.refused("up")
        assert "[adoption-unfinished]" in stack.pulumi("destroy", "--yes", "--skip-preview", check=False).stdout
        stack.up()
        assert "[adoption-unfinished]" in stack.pulumi("destroy", "--yes", "--skip-preview", check=False).stdout
        case.hand_back()
        case.is_kubeadms_again(census)

        case.inspect()
        stack.kubectl("delete", "poddisruptionbudget/shop")  # Its pods have nowhere to go.
        stack.up()
        stack.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "late"}})
        with stack.for_a_moment() as cluster:
            del cluster["adopt"]
            assert "has not taken over late" in stack.refused("up")
        stack.kubectl("delete", "node/late")
        case.finish()
        case.nothing_is_lost()
        case.kubeadm_is_gone()
        case.no_key_shows()
        assert "k8s:enc:aescbc:v1:key1:" in case.stored_secret()
        case.is_clean()
