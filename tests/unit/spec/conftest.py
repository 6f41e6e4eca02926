import pytest

from kubewright.spec import SpecError, load


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Loads text or bytes as the file `c.yaml`."""
    path = tmp_path_factory.mktemp("spec") / "c.yaml"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(path)

    read.folder = path.parent
    return read


@pytest.fixture(scope="session")
def problems(read):
    """Each problem of a refused file, as `line: key: message`."""

    def problems(content):
        with pytest.raises(SpecError) as raised:
            read(content)
        return [f"{problem.line}: {problem.key}: {problem.message}" for problem in raised.value.problems]

    return problems
