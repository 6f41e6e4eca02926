from kubewright.cloud import owned, quota
from kubewright.cloud.owned import Thing


def test_only_what_the_state_lacks_is_an_orphan():
    kept, left = Thing("port", "1"), Thing("port", "2")
    assert owned.orphans([kept, left], {"1", "3"}) == [left]


def test_a_server_with_its_port_is_not_a_leftover_of_a_destroy():
    things = [Thing("instances", "1", "live"), Thing("instances", "2", "left"), Thing("port", "3", holder="1")]
    assert owned.running(things) == ["live"]


def test_reservations_count_as_used_and_a_negative_limit_is_none():
    details = {"id": "p", "volumes": {"limit": 10, "in_use": 8, "reserved": 1}, "port": {"limit": -1, "used": 5}}
    (problem,) = quota.shortfalls({"volumes": 2, "port": 900, "router": 1}, quota.of_details(details))
    assert "adds 2, and 9 of 10" in problem and problem.endswith("raised to 11")
