"""Real servers that a company has beside its clusters: a registry, a proxy, S3 and an OpenID provider."""

import base64
import contextlib
import json
import re
import socket
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import bcrypt
import requests
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from kubewright.artifacts import conda, debian, store
from kubewright.scaffold import programs
from tests.support.stack import eventually
from tests.unit.artifacts.releases import digest

USER, PASSWORD = "puller", "s3cret: with a colon"
S3_KEYS = {"S3_ID": "backups", "S3_SECRET": "n0t/for+logs"}


def certificates(folder, address):
    """ca.crt, and tls.crt with tls.key for that address."""
    programs.require({"openssl": "openssl"})
    new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    ca = "-subj /CN=ca -keyout ca.key -out ca.crt -addext keyUsage=keyCertSign"
    leaf = "-subj /CN=server -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key"
    leaf += f" -addext subjectAltName=IP:{address} -addext basicConstraints=CA:FALSE"
    for options in (ca, leaf):
        subprocess.run([*new, *options.split()], cwd=folder, check=True, capture_output=True)


def free_port(address):
    with socket.create_server((address, 0)) as server:
        return server.getsockname()[1]


@contextlib.contextmanager
def running(command, folder, address, port, env=None):
    def listens():
        with socket.socket() as client:
            return client.connect_ex((address, port)) == 0

    with (folder / "server.log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env=env)
    try:
        eventually(lambda: server.poll() is not None or listens(), 60, pause=0.05)
        assert server.poll() is None, (folder / "server.log").read_text()
        yield f"{address}:{port}"
    finally:
        server.kill()
        server.wait()


def registry(folder, address, private=True):
    """Debian's docker-registry. A private one has TLS from a CA of its own, and a login."""
    # Installed, it would run as a service on every address of this machine.
    program = debian.extracted("docker-registry", store.this_arch()) / "usr/bin/docker-registry"
    port = free_port(address)
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
        "http": {"addr": f"{address}:{port}"},
    }
    if private:
        certificates(folder, address)
        (folder / "users").write_text(f"{USER}:{bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)).decode()}\n")
        config["http"]["tls"] = {"certificate": "tls.crt", "key": "tls.key"}
        config["auth"] = {"htpasswd": {"realm": "test", "path": "users"}}
    (folder / "config.yml").write_text(json.dumps(config))
    return running([program, "serve", "config.yml"], folder, address, port)


def push(api, ca, blobs, manifests_by_tag):
    with requests.Session() as session:
        session.auth, session.verify, session.trust_env = (USER, PASSWORD), str(ca), False
        for blob in blobs:
            upload = session.post(f"{api}/blobs/uploads/").headers["Location"]
            session.put(upload, params={"digest": digest(blob)}, data=blob).raise_for_status()
        for tag, manifest in manifests_by_tag.items():
            headers = {"Content-Type": json.loads(manifest)["mediaType"]}
            session.put(f"{api}/manifests/{tag}", data=manifest, headers=headers).raise_for_status()


def proxy(folder, address, only_to):
    """Debian's tinyproxy, which goes to one address alone. Its requests are in server.log."""
    programs.require({"tinyproxy": "tinyproxy-bin"})
    port = free_port(address)
    (folder / "allowed").write_text(f"^{re.escape(only_to)}$\n")
    lines = [f"Port {port}", f"Listen {address}", "Timeout 60", "LogLevel Connect"]
    (folder / "proxy.conf").write_text("\n".join([*lines, f'Filter "{folder}/allowed"', "FilterDefaultDeny Yes", ""]))
    return running(["tinyproxy", "-d", "-c", "proxy.conf"], folder, address, port)


def s3(folder, address):
    """rclone's S3 server, which checks signatures. The bucket `etcd` is the folder `buckets/etcd`."""
    rclone = conda.environment("rclone==1.73.3", dependencies=False) / "bin" / "rclone"
    certificates(folder, address)
    (folder / "buckets" / "etcd").mkdir(parents=True)
    port = free_port(address)
    options = [f"--addr={address}:{port}", "--cert=tls.crt", "--key=tls.key", "--config=/dev/null"]
    login = {"RCLONE_AUTH_KEY": f'"{",".join(S3_KEYS.values())}"', "HOME": str(folder)}
    return running([rclone, "serve", "s3", "buckets", *options], folder, address, port, login)


@contextlib.contextmanager
def openid_provider(folder, address):
    """Serves discovery and its key. Yields its URL, and a function that signs a token with given claims."""
    certificates(folder, address)
    key = rsa.generate_private_key(65537, 2048)

    def encoded(content):
        return base64.urlsafe_b64encode(content).rstrip(b"=").decode()

    class Discovery(BaseHTTPRequestHandler):
        def do_GET(self):
            modulus = encoded(key.public_key().public_numbers().n.to_bytes(256))
            public = {"kty": "RSA", "alg": "RS256", "n": modulus, "e": "AQAB"}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"issuer": url, "jwks_uri": f"{url}/keys", "keys": [public]}).encode())

        def log_message(self, *_):
            pass

    def token(**claims):
        parts = ({"alg": "RS256"}, {"iss": url, "exp": int(time.time()) + 600, **claims})
        body = ".".join(encoded(json.dumps(part).encode()) for part in parts)
        return f"{body}.{encoded(key.sign(body.encode(), padding.PKCS1v15(), hashes.SHA256()))}"

    with ThreadingHTTPServer((address, 0), Discovery) as server:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "tls.crt", folder / "tls.key")
        server.socket = context.wrap_socket(server.socket, server_side=True)
        url = f"https://{address}:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield url, token
        finally:
            server.shutdown()
