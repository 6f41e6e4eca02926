"""The images that kubeadm wants, made of the very binaries that kubewright runs."""

from pathlib import Path

from kubewright.artifacts import image, store
from kubewright.catalog import versions

REPOSITORY = "localhost/kubeadm"
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy")
LOADERS = {"amd64": "lib64/ld-linux-x86-64.so.2", "arm64": "lib/ld-linux-aarch64.so.1"}


def write(folder: Path, version: str) -> None:
    """`<program>.tar` for each."""
    arch, sources = store.this_arch(), store.Sources()
    nft = versions.artifact("nft", version)
    with_nft = {blob.path: store.plain(nft, arch, sources, blob.path) for blob in store.fetch(nft, arch, sources)}
    for program in PROGRAMS:
        artifact = versions.artifact(program, version)
        binary = store.plain(artifact, arch, sources, program)
        # conda-forge's programs need no library, but do need the loader.
        files = {f"usr/local/bin/{program}": binary, LOADERS[arch]: with_nft["lib/ld.so"]}
        if program == "kube-proxy":
            files |= {**with_nft, "usr/local/bin/nft": with_nft["lib/nft"]}
            # Without their names, a kube-proxy that restarts takes its own Services for stale ones, and deletes them.
            (protocols := folder / "protocols").write_text("tcp 6\nudp 17\nsctp 132\n")
            files["etc/protocols"] = protocols
        settings = {"Env": ["PATH=/usr/local/bin", "LD_LIBRARY_PATH=/lib"]}
        image.write_image(
            folder / f"{program}.tar", f"{REPOSITORY}/{program}:v{artifact.version}", files, settings, arch
        )
    # `kubeadm upgrade` tests a cluster with a Job that runs `/pause -v`, which kubewright's own does not know.
    stand_in = {"pause": store.plain(versions.artifact("runc", version), arch, sources, "runc")}
    image.write_image(folder / "pause.tar", f"{REPOSITORY}/pause:3.10", stand_in, {"Entrypoint": ["/pause"]}, arch)
