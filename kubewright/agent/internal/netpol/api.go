// Package netpol enforces NetworkPolicy on the bridge that the built-in network and flannel put pods on.
//
// The controllers compile policies, pods and namespaces into addresses and ports, and publish those in one ConfigMap.
// Each node turns its own pods' part into nftables rules. So no node may read a Pod that is not its own.
package netpol

import (
	"net/netip"
	"slices"

	"kubewright.invalid/agent/internal/kube"
)

// These types hold the fields of the API's objects that decide what a policy means.

type policy struct {
	Metadata kube.Metadata
	Spec     struct {
		PodSelector     selector
		PolicyTypes     []string
		Ingress, Egress []policyRule
	}
}

type policyRule struct {
	From, To []peer
	Ports    []policyPort
}

type peer struct {
	PodSelector, NamespaceSelector *selector
	IPBlock                        *ipBlock
}

type ipBlock struct {
	CIDR   string
	Except []string
}

type policyPort struct {
	Protocol string
	// Port is a number (float64), a name, or nil for every port.
	Port    any
	EndPort uint32
}

type selector struct {
	MatchLabels      map[string]string
	MatchExpressions []expression
}

type expression struct {
	Key, Operator string
	Values        []string
}

func (s selector) matches(labels map[string]string) bool {
	for key, wanted := range s.MatchLabels {
		if value, has := labels[key]; !has || value != wanted {
			return false
		}
	}
	for _, e := range s.MatchExpressions {
		value, has := labels[e.Key]
		listed := has && slices.Contains(e.Values, value)
		if !(e.Operator == "In" && listed || e.Operator == "NotIn" && !listed || e.Operator == "Exists" && has || e.Operator == "DoesNotExist" && !has) {
			return false
		}
	}
	return true
}

type namespace struct {
	Metadata struct{ Labels map[string]string }
}

type pod struct {
	Metadata struct {
		Namespace, Name, UID string
		Labels               map[string]string
		Annotations          struct {
			// The UID that the kubelet knows a static pod by.
			Mirror string `json:"kubernetes.io/config.mirror"`
		}
	}
	Spec struct {
		NodeName                   string
		HostNetwork                bool
		Containers, InitContainers []container
	}
	Status struct{ Phase, PodIP string }
}

type container struct {
	RestartPolicy string
	Ports         []containerPort
}

type containerPort struct {
	Name, Protocol string
	ContainerPort  uint32
}

// onPodNetwork is also true of a pod that is about to get its address.
func (p pod) onPodNetwork() bool {
	return p.Spec.NodeName != "" && !p.Spec.HostNetwork && p.Status.Phase != "Succeeded" && p.Status.Phase != "Failed"
}

func (p pod) address() netip.Addr {
	if address, _ := netip.ParseAddr(p.Status.PodIP); address.Is4() {
		return address
	}
	return netip.Addr{}
}

// portsNamed looks in the containers that keep running, sidecars among them.
func (p pod) portsNamed(name, protocol string) (numbers []uint32) {
	for index, each := range slices.Concat(p.Spec.Containers, p.Spec.InitContainers) {
		for _, port := range each.Ports {
			if port.Name == name && port.Protocol == protocol && (index < len(p.Spec.Containers) || each.RestartPolicy == "Always") {
				numbers = append(numbers, port.ContainerPort)
			}
		}
	}
	return numbers
}
