def test_a_worker_took_four_connections_to_build_and_none_for_the_add_ons(stack):
    """Two for first contact, and one each for its files and its join. The fifth is the question."""
    assert stack.first_logins == {"day-workers-1": 5}
