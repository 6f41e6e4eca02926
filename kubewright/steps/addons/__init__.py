"""What three of the built-in add-ons need around their Helm release, and the tests of their results."""
