"""Looks for every secret value of a stack's state in the places where none may be."""

import base64
import contextlib
import gzip
import json
import re
import stat
import tarfile
from concurrent.futures import ThreadPoolExecutor

import yaml
from cryptography.hazmat.primitives import serialization

from kubewright.state.export import SECRET as TAG

#: Pulumi encrypts a whole input, and with it much that is public. All that these do not name counts as secret.
PUBLIC_FIELDS = {
    # Of a connection.
    *("host", "hostKey", "user", "port", "dialErrorLimit", "perDialTimeout"),
    # Paths of the operator's own SSH files.
    *("key_file", "config"),
    # Of a staged file, and of an object.
    *("mode", "units", "apiVersion", "kind", "metadata", "type", "name"),
    # Of a kubeconfig.
    *("server", "cluster", "contexts", "current-context", "certificate-authority-data", "client-certificate-data"),
    # The public halves of logins.
    *("username", "AccessKeyID", "application-credential-id"),
    # Of cloud.conf.
    *("auth-url", "region", "os-endpoint-type", "ca-file", "search-order", "subnet-id", "member-subnet-id"),
    *("floating-network-id", "lb-provider", "lb-method", "flavor-id", "availability-zone"),
}
#: Encrypted in case it holds a password. The rest of it is as public as the manifests.
MANIFESTS_TEXT = "/addon/manifests/text"
PUBLIC_VALUES = {"secrets"}  # What the API server encrypts.
#: A shorter value, such as `true`, is found everywhere by chance.
SHORTEST = 6
KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?)-----END [A-Z ]*-----", re.DOTALL)
CERTIFICATE = re.compile(r"-----BEGIN (CERTIFICATE|PUBLIC KEY)[A-Z ]*-----.*?-----END [A-Z ]*-----", re.DOTALL)
SETTING = re.compile(r'([\w-]+) ?= ?(?:"(.*)"|(.*))')
#: A test that leaks on purpose writes to the journal under this name, as it cannot take the lines out again.
PLANTED = "planted"
ON_A_NODE = {
    "journal": f"journalctl --sync; journalctl --all | grep -v ' {PLANTED}\\['; cat /var/log/kubewright/* || true",
    "process arguments": "for each in /proc/[0-9]*/cmdline; do tr '\\0' ' ' <$each && echo; done 2>&1; true",
    "files that all can read": "find /etc /opt/kubewright /var/lib/kubewright /var/lib/kubelet -xdev"
    " -type d ! -perm -o=x -prune -o -type f -perm -o=r -size -200k -print0 | xargs -0 grep -Ih . || true",
}


class Secrets:
    def __init__(self, exported):
        """`exported` is what `pulumi stack export --show-secrets` printed."""
        #: Each value, with the first resource that has it.
        self.values = {}
        for resource in json.loads(exported)["deployment"].get("resources") or ():
            for secret in () if resource["urn"].endswith(MANIFESTS_TEXT) else _tagged(resource):
                for value in _parts(secret):
                    self.values.setdefault(value, resource["urn"].rpartition("::")[2])
        self._forms = {form: resource for value, resource in self.values.items() for form in _forms(value)}

    @classmethod
    def of(cls, stack):
        return cls(stack.run("pulumi", "stack", "export", "--show-secrets", merged=False).stdout)

    def found_in(self, texts):
        """`texts` are by name. Returns each leak as the text's name and the secret's resource, without the secret."""
        leaks = set()
        for name, text in texts.items():
            lines = "\n".join(set(text.splitlines()))  # A state's copies are much alike.
            leaks |= {(name, resource) for form, resource in self._forms.items() if form in lines}
        return sorted(leaks)


def on_this_machine(stack):
    """What Pulumi and `plan` printed, the state with its history and backups, and the files that kubewright wrote."""
    texts = {
        "Pulumi's output": stack.printed,
        "the export": stack.run("pulumi", "stack", "export", merged=False).stdout,
        "the state's files": "\n".join({line for file in _files(stack.folder / "state") for line in _lines(file)}),
    }
    for file in _files(stack.folder / ".kubewright"):
        # A chart's own files may hold anything, and are for the operator alone.
        is_chart = file.parent.name == "payloads" and not file.read_bytes().lstrip().startswith((b"[", b"{"))
        if not is_chart or file.parent.parent.stat().st_mode & stat.S_IXOTH:
            texts[str(file.relative_to(stack.folder))] = "\n".join(_lines(file))
    return texts


def on_the_nodes(stack):
    places = [(node, place) for node in stack.nodes() for place in ON_A_NODE]

    def read(node, place):
        return stack.ssh(node, f"({ON_A_NODE[place]}) | tr -cd '[:print:]\\n'")

    with ThreadPoolExecutor(4) as threads:
        return dict(zip(map(": ".join, places), threads.map(lambda each: read(*each), places), strict=True))


def in_a_support_bundle(stack):
    stack.kubewright("support-bundle", "--output", "searched.tar.gz")
    with tarfile.open(stack.folder / "searched.tar.gz") as bundle:
        return {f"bundle/{member.name}": bundle.extractfile(member).read().decode() for member in bundle}


def _files(folder):
    return [file for file in folder.rglob("*") if file.is_file()]


def _lines(file):
    content = file.read_bytes()
    return (gzip.decompress(content) if file.suffix == ".gz" else content).decode(errors="replace").splitlines()


def _tagged(value):
    if isinstance(value, dict) and value.get(TAG[0]) == TAG[1]:
        yield json.loads(value["plaintext"])
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _tagged(each)


def _parts(value):
    """What is really secret in a value that Pulumi encrypts."""
    if isinstance(value, list):
        for each in value:
            yield from _parts(each)
    elif isinstance(value, dict):
        yield from _parts_of_mapping(value)
    elif isinstance(value, str):
        yield from (part for part in _parts_of_text(value) if len(part) >= SHORTEST and part not in PUBLIC_VALUES)


def _parts_of_mapping(value):
    if value.get(TAG[0]) == TAG[1]:
        yield from _parts(json.loads(value["plaintext"]))
    elif "ssh_keys" in value or "ignition" in value:
        yield from _parts(_host_keys(value))  # User data, of which the rest is public.
    elif "lines" in value and "mode" in value:
        yield from _parts("\n".join(value["lines"]))
    elif isinstance(value.get("keys"), list) and "login" in value:  # A chart's keys come with their places.
        yield from _parts([value["login"], value.get("content"), [text for _, text in value["keys"]]])
    elif value.get("kind") == "Secret":  # There, no name says that a value is public.
        yield from _parts([list((value.get(part) or {}).values()) for part in ("data", "stringData")])
    else:
        public = PUBLIC_FIELDS - {"user"} if isinstance(value.get("user"), dict) else PUBLIC_FIELDS  # A kubeconfig's.
        yield from _parts([each for name, each in value.items() if name not in public])


def _host_keys(user_data):
    if "ssh_keys" in user_data:
        return [text for name, text in user_data["ssh_keys"].items() if name.endswith("_private")]
    files = (file for file in user_data["storage"]["files"] if file["path"].endswith("_key"))
    return [file["contents"]["source"].partition(",")[2] for file in files]


def _parts_of_text(text):
    if isinstance(nested := _parsed(text), dict | list):
        yield from _parts(nested)
        return
    if decoded := _decoded(text):
        yield from _parts(decoded)
        return
    for key in KEY.finditer(text):
        public = _public_half(key[0])
        # Some of a key's lines hold only its public half, which certificates have too.
        yield from (line for line in key[1].split() if len(line) >= 16 and line.rstrip("=")[3:-3] not in public)
    for line in map(str.strip, CERTIFICATE.sub("", KEY.sub("", text)).splitlines()):
        if setting := SETTING.fullmatch(line) if not line.endswith("=") else None:
            yield from (
                () if setting[1] in PUBLIC_FIELDS else [re.sub(r"\\(.)", r"\1", setting[2] or "") or setting[3] or ""]
            )
        elif not re.fullmatch(r"\[.*\]", line):
            yield line


def _parsed(text):
    with contextlib.suppress(ValueError):
        return json.loads(text)
    with contextlib.suppress(yaml.YAMLError):
        return None if text.lstrip().startswith("[") else yaml.load(text, yaml.CBaseLoader)
    return None


def _decoded(text):
    try:
        decoded = base64.b64decode(text, validate=True).decode()
    except ValueError:
        return None
    return decoded if "".join(decoded.split()).isprintable() and len(decoded) >= SHORTEST else None


def _public_half(pem):
    """In base64, at every alignment."""
    load = serialization.load_ssh_private_key if "OPENSSH" in pem else serialization.load_pem_private_key
    try:
        public = load(pem.encode(), None).public_key()
    except (ValueError, TypeError):
        return ""
    forms = [public.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)]
    with contextlib.suppress(ValueError):
        line = public.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
        forms.append(base64.b64decode(line.split()[1]))
    return " ".join(base64.b64encode(form[start:]).decode() for form in forms for start in range(3))


def _forms(value):
    """As it is, as JSON escapes it, and in base64 wherever in a longer text it starts."""
    yield value
    yield json.dumps(value)[1:-1]
    for start in range(3):
        rest = value.encode()[start:]
        if len(encoded := base64.b64encode(rest[: len(rest) // 3 * 3]).decode()) >= 8:
            yield encoded
