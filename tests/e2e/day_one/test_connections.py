def test_a_worker_took_five_connections_to_build_and_none_for_the_add_ons(stack):
    """Two for first contact, and one each for its binaries, its files and its join. The sixth is the question."""
    assert stack.first_logins == {"day-workers-1": 6}
