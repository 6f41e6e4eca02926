package netpol

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"kubewright.invalid/agent/internal/nft"
)

const bridge = "cni0"

// The forward hook sees Services' addresses translated and, through br_netfilter, the bridge's own traffic.
// It has two chains, since a connection must pass both. What the node itself sends passes neither.
// A pod that could send to the VXLAN port could put any source address on the packet inside.
const hooks = `
	chain leaving {
		type filter hook forward priority -6; policy accept;
		iifname "%[1]s" udp dport 8472 ip daddr != %[2]s drop
		ct state established,related accept
		iifname "%[1]s" goto egress-rules
	}
	chain arriving {
		type filter hook forward priority -5; policy accept;
		ct state established,related accept
		oifname "%[1]s" goto ingress-rules
	}
	chain to-node {
		type filter hook input priority -5; policy accept;
		ip saddr %[2]s udp dport 8472 drop
		ct state established,related accept
		iifname "%[1]s" goto egress-rules
	}
`

var protocols = map[string]string{"TCP": "tcp", "UDP": "udp", "SCTP": "sctp"}

// local gives the addresses of this node's pods, by index. Those that it leaves out are cut off.
func (c *compiled) local(attached []attachment) map[int]netip.Addr {
	indexes, owners, holders := map[string]int{}, map[netip.Addr]string{}, map[netip.Addr]int{}
	for index, each := range c.Pods {
		indexes[each.ID], owners[each.Address] = index, each.ID
	}
	for _, each := range attached {
		holders[each.address]++
	}
	found := map[int]netip.Addr{}
	for position, each := range attached {
		index, published := indexes[each.pod]
		if _, unguarded := slices.BinarySearch(c.Unguarded, each.namespace); unguarded && !published {
			index, published = len(c.Pods)+position, true // An index that no rule names.
		}
		// While other nodes take an address for its last pod's, the next pod would have that one's rights.
		if owner := owners[each.address]; published && (owner == "" || owner == each.pod) && holders[each.address] == 1 {
			found[index] = each.address
		}
	}
	return found
}

func (c *compiled) chains(attached []attachment, pods netip.Prefix) string {
	local := c.local(attached)
	return c.chain("ingress-rules", c.Ingress, local, "ip daddr", "ip saddr") +
		c.chain("egress-rules", c.Egress, local, "ip saddr", "ip daddr") + fmt.Sprintf(hooks, bridge, pods)
}

func (c *compiled) chain(name string, d direction, local map[int]netip.Addr, own, other string) string {
	here := func(pods []int) (addresses []netip.Addr) {
		for _, index := range pods {
			if address, found := local[index]; found {
				addresses = append(addresses, address)
			}
		}
		slices.SortFunc(addresses, netip.Addr.Compare)
		return addresses
	}
	var lines []string
	isolated := here(d.Isolated)
	open := slices.DeleteFunc(here(slices.Collect(maps.Keys(local))), func(each netip.Addr) bool { return slices.Contains(isolated, each) })
	if len(open) > 0 {
		lines = append(lines, fmt.Sprintf("%s %s accept", own, nft.Set(open)))
	}
	// A pod may always reach itself, also through a Service.
	var loops []string
	for _, address := range isolated {
		loops = append(loops, fmt.Sprintf("%s . %[1]s", address))
	}
	if len(loops) > 0 {
		lines = append(lines, fmt.Sprintf("ip saddr . ip daddr %s accept", nft.Set(loops)))
	}
	for _, each := range d.Rules {
		pods := here(each.Pods)
		if len(pods) == 0 {
			continue
		}
		line := own + " " + nft.Set(pods)
		if peers := c.Peers[each.Peers]; !slices.Equal(peers, []span{everyAddress}) {
			line += " " + other + " " + setOf(peers, addressOf)
		}
		if each.Protocol != "" {
			line += " " + protocols[each.Protocol] + " dport " + setOf(each.Ports, func(port uint32) uint32 { return port })
		}
		lines = append(lines, line+" accept")
	}
	return fmt.Sprintf("\tchain %s {\n\t\t%s\n\t}\n", name, strings.Join(append(lines, "drop"), "\n\t\t"))
}

func setOf[T any](spans []span, show func(uint32) T) string {
	texts := make([]string, len(spans))
	for index, each := range spans {
		if texts[index] = fmt.Sprint(show(each[0])); each[1] != each[0] {
			texts[index] += fmt.Sprint("-", show(each[1]))
		}
	}
	return nft.Set(texts)
}

// sourceChain holds each pod to IPv4 and to its own address. The rules above know pods by nothing else.
func sourceChain(attached []attachment) string {
	var links, pairs []string
	for _, each := range attached {
		links, pairs = append(links, fmt.Sprintf("%q", each.link)), append(pairs, fmt.Sprintf("%q . %s", each.link, each.address))
	}
	rules := ""
	if len(attached) > 0 {
		rules = fmt.Sprintf(`
		ether type ip iifname . ip saddr %[1]s accept
		ether type arp iifname . arp saddr ip %[1]s accept
		iifname %[2]s drop`, nft.Set(pairs), nft.Set(links))
	}
	return "\tchain sources {\n\t\ttype filter hook prerouting priority -200; policy accept;" + rules + "\n\t}\n"
}
