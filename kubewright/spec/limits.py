"""How much a cluster file may hold. Sizes and counts include what aliases repeat."""

MAX_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 32
MAX_VALUES = 250_000
#: The files that `extends` reaches. The limits above are of all of them together, with the values files.
MAX_BASES = 32
#: The files and folders below one entry of `addons.manifests`.
MAX_FOLDER_ENTRIES = 10_000
MAX_NODES = 10_000
MAX_PROBLEMS = 500
#: A step's arguments are one environment variable, which Linux limits to 128 KiB.
MAX_CHART_VALUES = 96 * 1024
MAX_CHART_BYTES = 32 * 1024 * 1024
