package podnet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"kubewright.invalid/agent/internal/nft"
	"kubewright.invalid/agent/internal/services"
)

const tableName = "ip kubewright"

// The NAT chain comes just after kube-proxy's, which has a mark of its own to clear.
const masqueradeRules = `
	chain postrouting {
		type nat hook postrouting priority 110; policy accept;
		ip saddr %[1]s ip daddr != %[1]s ip daddr != 224.0.0.0/4 masquerade fully-random
	}
`

// Some clouds have their resolver at the metadata address.
const guardRules = `
	chain forwarding {
		type filter hook forward priority -10; policy accept;
		meta l4proto { tcp, udp } th dport 53 accept
		ip saddr %[1]s ip daddr %[2]s reject
	}
`

func (n *network) ensureTable(ctx context.Context) error {
	changed := n.table.Check(ctx)
	err := n.table.Load(ctx, fmt.Sprintf(n.rules, n.pods, n.metadataService))
	if changed {
		// What took this table, such as `nft flush ruleset`, may have taken kube-proxy's too.
		if err := services.Restore(ctx); err != nil {
			slog.Error("cannot restore kube-proxy's table", "error", err)
		}
	}
	return err
}

// ensureForwarding lets pods through a FORWARD chain that drops by default. No other table can overrule that chain.
func (n *network) ensureForwarding(ctx context.Context) error {
	rules := forwardChain(ctx)
	var wanted []string
	if slices.Contains(rules, "-P FORWARD DROP") {
		for _, side := range []string{"-s", "-d"} {
			wanted = append(wanted, fmt.Sprintf("-A FORWARD %s %s%s", side, n.pods, acceptMarked))
		}
	}
	return setForwarding(ctx, rules, wanted)
}

func removeForwarding(ctx context.Context) error { return setForwarding(ctx, forwardChain(ctx), nil) }

const acceptMarked = " -m comment --comment kubewright -j ACCEPT"

// forwardChain is empty where iptables is missing or has no kernel support: nothing there can have set a policy with it.
func forwardChain(ctx context.Context) []string {
	listing, _ := nft.Tool(ctx, "", "iptables", "-w", "-S", "FORWARD")
	return strings.Split(strings.ReplaceAll(listing, `"kubewright"`, "kubewright"), "\n")
}

// setForwarding appends, so that the host's own rules still come first.
func setForwarding(ctx context.Context, rules, wanted []string) (failure error) {
	change := func(verb, rule string) {
		_, err := nft.Tool(ctx, "", "iptables", append([]string{"-w", verb}, strings.Fields(rule)[1:]...)...)
		failure = errors.Join(failure, err)
	}
	for _, rule := range rules {
		if strings.HasSuffix(rule, acceptMarked) && !slices.Contains(wanted, rule) {
			change("-D", rule)
		}
	}
	for _, rule := range wanted {
		if !slices.Contains(rules, rule) {
			change("-A", rule)
		}
	}
	return failure
}
