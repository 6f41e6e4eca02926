"""Private keys made for a test, in the forms that users have them in."""

import base64
import functools
import json
import os
import textwrap

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, pkcs12

PLAIN, LOCKED = serialization.NoEncryption(), serialization.BestAvailableEncryption(b"passphrase")


def new_key():
    """Short enough for the `settings` record to take a file's text as it is."""
    return ed25519.Ed25519PrivateKey.generate().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, PLAIN).decode()


def body(pem):
    """The end of its first line, which is random and has no character that JSON escapes."""
    return pem.splitlines()[1][-40:]


def encoded(text):
    return base64.b64encode(text if isinstance(text, bytes) else text.encode()).decode()


@functools.cache
def forms():
    """By name, as text or bytes."""
    big, curve = rsa.generate_private_key(65537, 2048), ec.generate_private_key(ec.SECP256R1())

    def pem(key, form, lock=PLAIN):
        return key.private_bytes(Encoding.PEM, form, lock).decode()

    def der(key, form):
        return key.private_bytes(Encoding.DER, form, PLAIN)

    short, old = new_key(), PrivateFormat.TraditionalOpenSSL
    kubeconfig = f"kind: Config\nusers:\n- name: a\n  user:\n    client-key-data: {encoded(short)}\n"
    noise = base64.encodebytes(os.urandom(300)).decode()
    return {
        "PKCS#1": pem(big, old),
        "PKCS#8": short,
        "EC": pem(curve, old),
        "OpenSSH": pem(curve, PrivateFormat.OpenSSH),
        "encrypted PKCS#8": pem(curve, PrivateFormat.PKCS8, LOCKED),
        "encrypted PKCS#1": pem(big, old, LOCKED),
        "PGP": f"-----BEGIN PGP PRIVATE KEY BLOCK-----\nComment: a\n\n{noise}-----END PGP PRIVATE KEY BLOCK-----\n",
        "SSH2": f"---- BEGIN SSH2 ENCRYPTED PRIVATE KEY ----\n{noise}---- END SSH2 ENCRYPTED PRIVATE KEY ----\n",
        "PuTTY": f"PuTTY-User-Key-File-3: ssh-ed25519\r\nEncryption: none\r\nPrivate-Lines: 6\r\n{noise}",
        "age": f"AGE-SECRET-KEY-1{base64.b32encode(os.urandom(40)).decode()[:58]}",
        "indented": f"tls:\n  key: |\n{textwrap.indent(short, '    ')}",
        "CRLF": short.replace("\n", "\r\n"),
        "one line": short.replace("\n", " "),
        "JSON": json.dumps({"private_key": short}),
        "JSON with escaped slashes": json.dumps({"private_key": pem(big, old)}).replace("/", "\\/"),
        "base64": encoded(short),
        "wrapped base64": base64.encodebytes(f"a\n{short}".encode()).decode(),
        "wrapped base64 in JSON": json.dumps("\n" + base64.encodebytes(short.encode()).decode()),
        "kubeconfig": kubeconfig,
        "kubeconfig in base64": encoded(kubeconfig),
        "without its heading": encoded(der(curve, PrivateFormat.PKCS8)),
        "UTF-16": short.encode("utf-16"),
        "binary PKCS#1": der(big, old),
        "binary PKCS#8": der(big, PrivateFormat.PKCS8),
        "binary EC": der(curve, old),
        "PKCS#12": pkcs12.serialize_key_and_certificates(b"a", curve, None, None, LOCKED),
    }
