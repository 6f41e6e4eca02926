"""The images that kubeadm wants, made of the very binaries that kubewright runs."""

from pathlib import Path

from kubewright.artifacts import catalog, image, store

REPOSITORY = "localhost/kubeadm"
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy")
LOADERS = {"amd64": "lib64/ld-linux-x86-64.so.2", "arm64": "lib/ld-linux-aarch64.so.1"}


def write(folder: Path, version: str) -> None:
    """`<program>.tar` for each."""
    arch, sources = store.this_arch(), store.Sources()
    for program in PROGRAMS:
        artifact = catalog.artifact(program, version)
        files = {f"usr/local/bin/{program}": store.plain(artifact, arch, sources, program)}
        if program == "kube-proxy":
            nft = catalog.artifact("nft", version)
            files |= {blob.path: store.plain(nft, arch, sources, blob.path) for blob in store.fetch(nft, arch, sources)}
            files |= {"usr/local/bin/nft": files["lib/nft"], LOADERS[arch]: files["lib/ld.so"]}
        settings = {"Env": ["PATH=/usr/local/bin", "LD_LIBRARY_PATH=/lib"]}
        image.write_image(
            folder / f"{program}.tar", f"{REPOSITORY}/{program}:v{artifact.version}", files, settings, arch
        )
