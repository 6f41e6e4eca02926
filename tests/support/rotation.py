"""What someone held before a rotation, and what it still opens."""

import json
import re

ROTATED = ("root_ca", "kubernetes_ca", "etcd_ca", "front_proxy_ca", "service_account_key", "encryption_key", "ssh_key")
ETCD = "curl -sk --cert /root/old/etcd/server.crt --key /root/old/etcd/server.key https://127.0.0.1:2379/health"
PROXY = (
    "curl -sk --cert /root/old/front-proxy-client.crt --key /root/old/front-proxy-client.key"
    " -H 'X-Remote-User: x' -o /dev/null -w '%{http_code}' https://127.0.0.1:6443/api"
)
ROOT = "tail -n 3 /root/old/server-ca.crt | head -n 1 | grep -cFf - /etc/kubernetes/pki/server-ca.crt"


def who(stack, user):
    config = json.loads(stack.outputs["kubeconfig"])
    config["users"][0]["user"] = user
    (stack.folder / "someone").write_text(json.dumps(config))
    return stack.run("kubectl", "--kubeconfig=someone", "auth", "whoami", check=False).stdout


class OldCredentials:
    def __init__(self, stack, controller):
        self._stack, self._controller = stack, controller
        stack.kubectl("create", "secret", "generic", "kept", "--from-literal=word=swordfish")
        identity = stack.outputs["ssh_config"].partition('IdentityFile "')[2].partition('"')[0]
        stack.run("sh", "-c", f"cp {identity} old-login-key")
        stack.ssh(controller, "cp -r /etc/kubernetes/pki /root/old")
        self.admin = json.loads(stack.outputs["kubeconfig"])["users"][0]["user"]
        self._token = stack.kubectl("create", "token", "default").strip()

    def private_keys(self, node):
        files = "/etc/kubernetes/pki /var/lib/kubelet/pki"
        text = self._stack.ssh(node, f"find {files} -type f -exec cat {{}} +")
        return set(re.findall(r"BEGIN [A-Z ]*PRIVATE KEY-----(.*?)-----END", text, re.DOTALL))

    def passes_for_the_api(self):
        """The old API server's certificate, with every CA certificate that this has seen published."""
        pki = "/etc/kubernetes/pki"
        verify = f"openssl verify -CAfile {pki}/server-ca.crt -untrusted /root/seen.crt /root/old/apiserver.crt"
        said = self._stack.ssh(self._controller, f"cat {pki}/client-ca.crt >>/root/seen.crt; {verify}", check=False)
        return "apiserver.crt: OK" in said

    def accepted(self):
        stack, node = self._stack, self._controller
        config = stack.outputs["ssh_config"].replace("IdentityFile ", "IdentityFile old-login-key #")
        (stack.folder / "old-ssh").write_text(config)
        return {
            "root_ca": stack.ssh(node, ROOT, check=False) == "1\n",
            "kubernetes_ca": "kubewright:admins" in who(stack, self.admin),
            "etcd_ca": "true" in stack.ssh(node, ETCD, check=False),
            "front_proxy_ca": stack.ssh(node, PROXY, check=False) == "200",
            "service_account_key": "serviceaccount:default" in who(stack, {"token": self._token}),
            "encryption_key": "key1" in stack.ssh(node, "cat /etc/kubernetes/encryption.yaml"),
            "ssh_key": not stack.run("ssh", "-F", "old-ssh", "-oBatchMode=yes", node, "true", check=False).returncode,
        }
