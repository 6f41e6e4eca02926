"""A rotation's steps."""

from itertools import pairwise, product

import pytest
import yaml

from kubewright.spec import from_mapping, rotation
from kubewright.spec.model import Rotation
from kubewright.state.prior import PriorState
from kubewright.state.records import SmokeTest
from tests.unit.lifecycle import states

PATH = [{"generation": 1, "step": "drop"}, *({"generation": n, "step": s} for n, s in product((2, 3), rotation.STEPS))]


def spec_of(**turnovers):
    pools = {"control": {"role": "control-plane", "count": 1}}
    return from_mapping({"local": {}, "pools": pools, "rotation": turnovers}, "c")


def refusals_after(before, spec):
    tested = SmokeTest("us", "c", "us", "", rotation.positions(before), [], [], [], "", "", "required", "", "")
    return states.refusals(spec, PriorState(smoke_test=tested))


def test_nodes_one_step_apart_trust_each_others_signer():
    turnovers = [spec_of(etcd_ca=each).rotation.etcd_ca for each in PATH]
    assert [rotation.signer(each) for each in turnovers] == [1, 1, 2, 2, 2, 3, 3]
    assert [rotation.trusted(each) for each in turnovers[::3]] == [[1], [2], [3]]
    for pair in pairwise(turnovers):
        assert all(rotation.signer(one) in rotation.trusted(other) for one, other in product(pair, pair))


@pytest.mark.parametrize("name", vars(Rotation()))
def test_only_the_same_step_or_the_next_is_taken(name):
    specs = [spec_of(**{name: each}) for each in PATH]
    for (reached, before), (wanted, after) in product(enumerate(specs[:-1]), enumerate(specs)):
        refusals = refusals_after(before, after)
        assert len(refusals) == (wanted not in (reached, reached + 1))
        for refusal in refusals:
            assert refusal.startswith(f"rotation.{name}: ")
            assert yaml.safe_load(refusal.partition("go on to ")[2]) == PATH[reached + 1]


def test_the_root_is_not_dropped_before_a_ca_that_it_retires_with():
    _, trust, sign, drop, *_ = PATH

    def refusals(before, root_ca, etcd_ca):
        return refusals_after(spec_of(root_ca=before, etcd_ca=etcd_ca), spec_of(root_ca=root_ca, etcd_ca=etcd_ca))

    assert "would have to sign the old etcd_ca" in refusals(sign, root_ca=drop, etcd_ca=sign)[0]
    assert not refusals(sign, root_ca=drop, etcd_ca=drop) and not refusals(drop, root_ca=drop, etcd_ca=trust)


def test_a_cluster_that_never_rotated_records_nothing():
    assert rotation.positions(spec_of()) == {}
