"""How much a cluster file may hold. Sizes and counts include what aliases repeat."""

MAX_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 32
MAX_VALUES = 250_000
MAX_NODES = 10_000
MAX_PROBLEMS = 500
