import tomllib
from importlib.metadata import requires

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from toolchain import CHECKOUT


def test_every_dependency_is_pinned():
    lines = (CHECKOUT / "requirements.txt").read_text().splitlines()
    listed = [Requirement(line) for line in lines if not line.startswith("#")]
    here = [each for each in listed if not each.marker or each.marker.evaluate()]
    pins = {canonicalize_name(each.name): str(each.specifier).removeprefix("==") for each in here}
    wanted = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    wanted += [line for name in pins for line in requires(name) or []]
    for requirement in map(Requirement, wanted):
        name = canonicalize_name(requirement.name)
        needed = not requirement.marker or requirement.marker.evaluate({"extra": ""})
        if needed and name not in ("pip", "setuptools"):  # They come with the virtual environment.
            assert name in pins and requirement.specifier.contains(pins[name], prereleases=True), requirement
