"""An `nft` that runs on any Linux: the program, its loader and its libraries, taken from a Debian file tree."""

import io
import shutil
from pathlib import Path

from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.segments import InterpSegment

from kubewright.artifacts import tree
from kubewright.base.errors import Failure

_TRIPLETS = {"EM_X86_64": "x86_64-linux-gnu", "EM_AARCH64": "aarch64-linux-gnu"}


def assemble(root: tree.Tree, files: Path) -> None:
    (files / "lib").mkdir()
    for name, content in _closure(root).items():
        (files / "lib" / name).write_bytes(content)
    shutil.copyfile(Path(__file__).with_name("nft.sh"), files / "nft")


def _closure(root: tree.Tree) -> dict[str, bytes]:
    program = _find(root, "nft", ["/usr/sbin", "/sbin"])
    elf = ELFFile(io.BytesIO(program))
    interpreter = next(part.get_interp_name() for part in elf.iter_segments() if isinstance(part, InterpSegment))
    loader_directory, _, loader = interpreter.rpartition("/")
    triplet = _TRIPLETS[elf["e_machine"]]
    search = [f"/usr/lib/{triplet}", f"/lib/{triplet}", "/usr/lib", "/lib"]
    # A tree that was only unpacked lacks the links from /lib and /lib64 into /usr.
    found = {"nft": program, "ld.so": _find(root, loader, [loader_directory, *search])}
    wanted = _needed(program)
    while wanted:
        name = wanted.pop()
        if name not in found and name != loader:
            found[name] = _find(root, name, search)
            wanted += _needed(found[name])
    return found


def _needed(content: bytes) -> list[str]:
    segments = [part for part in ELFFile(io.BytesIO(content)).iter_segments() if isinstance(part, DynamicSegment)]
    return [vars(tag)["needed"] for segment in segments for tag in segment.iter_tags("DT_NEEDED")]


def _find(root: tree.Tree, name: str, directories: list[str]) -> bytes:
    for directory in directories:
        if "/" not in name and (content := tree.read(root, f"{directory}/{name}")):
            return content
    raise Failure(f"Its source has no {name} in {', '.join(directories)}.")
