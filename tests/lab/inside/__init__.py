"""What runs inside the lab, on its own Python and with its own packages."""
