"""`make test-vm`: what containers cannot show, on local virtual machines."""
