"""Node binaries and images: what they are, where they come from, and the operator's cache of them."""
