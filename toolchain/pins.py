"""The versions of both toolchains. The plugins' are those of the SDKs in pyproject.toml."""

ENGINE = "3.277.0"
PLUGINS = {"command": "1.2.1", "openstack": "5.5.3", "tls": "5.6.2"}

#: Official archives by file name. One that is not listed is verified against its release's checksum file.
SHA256 = {
    "pulumi-v3.277.0-linux-x64.tar.gz": "1e38f0fb69a14a326cf3acfaf975770e8de5d0771042f26292f0013d237b8393",
    "pulumi-v3.277.0-linux-arm64.tar.gz": "b9c2708bd13ffdcba79f555a0532893a9b5a44efca8e225d171b8f7b605b16ce",
}

# The offline toolchain's parts from conda-forge. Its Go modules are pinned in go/*/go.mod and go.sum.
LANGUAGE_HOST = "pulumi-sdk-python==3.125.0"
TLS_PROVIDER = "terraform-provider-tls==4.3.0"
