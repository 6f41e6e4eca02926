"""What a stack has stored, as typed records. Nothing else reads a state."""
