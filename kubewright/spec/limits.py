"""How much a cluster file may hold. Sizes and counts include what aliases repeat."""

MAX_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 32
MAX_VALUES = 250_000
MAX_NODES = 10_000
MAX_PROBLEMS = 500
#: A step's arguments are one environment variable, which Linux limits to 128 KiB.
MAX_CHART_VALUES = 96 * 1024
MAX_CHART_BYTES = 32 * 1024 * 1024
