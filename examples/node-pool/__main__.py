"""One pool of workers, which joins the cluster of another stack."""

import pulumi

from kubewright.components import NodePool

NodePool("pool", f"config/{pulumi.get_stack()}.yaml").export()
