"""The API server's authorizers. The first is the approver, which denies kubelets that the inventory does not know."""

from kubewright.base import layout
from kubewright.base.layout import KUBERNETES, PKI
from kubewright.render import kubeconfig, pool_stacks
from kubewright.render.files import File, private, structured
from kubewright.spec.model import Spec

CONFIG = f"{KUBERNETES}/authorization.yaml"
WEBHOOK = f"{KUBERNETES}/authorization-webhook.conf"

#: With the API server's own certificate, so that no other program on the machine can answer in its place.
APPROVER_FLAGS = {
    "listen": f"127.0.0.1:{layout.APPROVER_PORT}",
    "serving-cert": f"{PKI}/apiserver.crt",
    "serving-key": f"{PKI}/apiserver.key",
}


def files(spec: Spec, api_server: str) -> list[File]:
    users = ["system:node:", *([pool_stacks.USERS] if spec.pool_stacks else [])]
    webhook = {
        "connectionInfo": {"type": "KubeConfigFile", "kubeConfigFile": WEBHOOK},
        "subjectAccessReviewVersion": "v1",
        "matchConditionSubjectAccessReviewVersion": "v1",
        "matchConditions": [{"expression": " || ".join(f"request.user.startsWith('{each}')" for each in users)}],
        "timeout": "3s",
        "authorizedTTL": "1s",
        "unauthorizedTTL": "1s",
        # An approver that is down must not take the nodes with it. What `membership` renders holds meanwhile.
        "failurePolicy": "NoOpinion",
    }
    config = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AuthorizationConfiguration",
        "authorizers": [
            {"type": "Webhook", "name": "inventory", "webhook": webhook},
            {"type": "Node", "name": "node"},
            {"type": "RBAC", "name": "rbac"},
        ],
    }
    return [
        private(CONFIG, structured(config), api_server),
        private(WEBHOOK, kubeconfig.of_webhook(layout.APPROVER_PORT), api_server),
    ]
