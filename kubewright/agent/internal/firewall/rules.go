package firewall

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"kubewright.invalid/agent/internal/nft"
)

// chains only ever refuse. An accept ends this table's say, and leaves the packet to the host's own firewall.
//
// Connections that exist get no pass, so a machine loses them when it leaves the cluster.
// TCP is refused with a reset, by which first contact tells this table from a way that is blocked.
func (s settings) chains(servers, machines []netip.Prefix, ownPods ...netip.Addr) string {
	var fromPods string
	if s.pods.IsValid() {
		// A network of the user's own may take its addresses from another range.
		pods := []netip.Prefix{s.pods}
		for _, address := range ownPods {
			pods = append(pods, netip.PrefixFrom(address, address.BitLen()))
		}
		fromPods = "ip saddr " + setOf(pods)
		if len(s.podLinks) > 0 {
			fromPods = fmt.Sprintf(`iifname { "%s" }`, strings.Join(s.podLinks, `", "`))
		}
	}
	fromServers := "ip saddr " + setOf(servers, s.trusted)
	fromMachines := "ip saddr " + setOf(servers, s.trusted, machines)

	input := []string{`iif "lo" accept`, "ct direction reply accept"}
	if s.member.IsValid() {
		input = append(input, "tcp dport { 2379, 2380 } "+fromServers+" accept", "tcp dport { 2379, 2380 } reject with tcp reset")
	}
	input = append(input, fromMachines+" accept")
	if len(s.udp) > 0 {
		input = append(input, "udp dport "+nft.Set(s.udp)+" drop")
	}
	if fromPods != "" {
		input = append(input, fromPods+" accept")
	}
	if len(s.tcp) > 0 {
		input = append(input, "tcp dport "+nft.Set(s.tcp)+" reject with tcp reset")
	}
	if fromPods == "" {
		return chain("input", input)
	}
	// Node ports, host ports and load balancers stay open: their packets were first addressed to neither range.
	return chain("input", input) + chain("forward", []string{
		"ct direction reply accept",
		fromPods + " accept",
		fromMachines + " accept",
		fmt.Sprintf("ip saddr %s drop", s.pods),
		fmt.Sprintf("ct original ip daddr { %s, %s } drop", s.pods, s.services),
		fmt.Sprintf("ct state invalid,untracked ip daddr %s drop", s.pods),
	})
}

func chain(hook string, rules []string) string {
	return fmt.Sprintf("\tchain %s {\n\t\ttype filter hook %[1]s priority -20; policy accept;\n\t\t%s\n\t}\n", hook, strings.Join(rules, "\n\t\t"))
}

// setOf leaves out the ranges that lie within others, since nftables refuses a set with overlaps.
func setOf(lists ...[]netip.Prefix) string {
	var kept []netip.Prefix
	for _, each := range slices.SortedFunc(slices.Values(slices.Concat(lists...)), netip.Prefix.Compare) {
		if len(kept) == 0 || !kept[len(kept)-1].Overlaps(each) {
			kept = append(kept, each)
		}
	}
	return nft.Set(kept)
}
