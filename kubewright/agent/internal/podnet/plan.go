package podnet

import (
	"maps"
	"net"
	"net/netip"
	"slices"
)

type node struct {
	Spec   struct{ PodCIDR string }
	Status struct {
		Addresses []struct{ Type, Address string }
	}
}

func (n node) internalIP() netip.Addr {
	for _, item := range n.Status.Addresses {
		if address, _ := netip.ParseAddr(item.Address); item.Type == "InternalIP" && address.Is4() {
			return address
		}
	}
	return netip.Addr{}
}

// plan is all that the Nodes decide. Its zero value stands for "not known yet".
type plan struct {
	subnet   netip.Prefix                // this node's podCIDR, once it has one
	identity netip.Addr                  // what the others derive this node's MAC from
	peers    map[netip.Prefix]netip.Addr // the others' InternalIP by podCIDR
	ignored  []string                    // nodes whose podCIDR or address cannot be right
}

func (p plan) equal(other plan) bool {
	return p.subnet == other.subnet && p.identity == other.identity && maps.Equal(p.peers, other.peers) && slices.Equal(p.ignored, other.ignored)
}

func (n *network) planFor(nodes map[string]node) plan {
	wanted := plan{identity: n.address, peers: map[netip.Prefix]netip.Addr{}}
	if address := nodes[n.node].internalIP(); address.IsValid() {
		wanted.identity = address
	}
	wanted.subnet = n.subnetOf(nodes[n.node])
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		subnet, address := n.subnetOf(nodes[name]), nodes[name].internalIP()
		_, taken := wanted.peers[subnet]
		switch {
		case nodes[name].Spec.PodCIDR == "" || !address.IsValid():
		case !subnet.IsValid():
			wanted.ignored = append(wanted.ignored, name)
		case name == n.node:
		case taken || subnet.Overlaps(wanted.subnet) || address == wanted.identity || n.pods.Contains(address):
			wanted.ignored = append(wanted.ignored, name)
		default:
			wanted.peers[subnet] = address
		}
	}
	return wanted
}

const nodeBits = 24

// subnetOf accepts only one node's share of the pod range: a kubelet can register with any podCIDR, and would get that traffic.
func (n *network) subnetOf(node node) netip.Prefix {
	subnet, err := netip.ParsePrefix(node.Spec.PodCIDR)
	if err != nil || subnet.Bits() != nodeBits || !n.pods.Contains(subnet.Addr()) {
		return netip.Prefix{}
	}
	return subnet.Masked()
}

// macFor gives a locally administered address that every node can work out, so none has to publish its own.
func macFor(address netip.Addr) net.HardwareAddr {
	return append(net.HardwareAddr{0x0e, 0x6b}, address.AsSlice()...)
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), 32)}
}

func addrOf(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip)
	return address.Unmap()
}

func prefixOf(network *net.IPNet) netip.Prefix {
	if network == nil {
		return netip.Prefix{}
	}
	bits, _ := network.Mask.Size()
	return netip.PrefixFrom(addrOf(network.IP), bits)
}
