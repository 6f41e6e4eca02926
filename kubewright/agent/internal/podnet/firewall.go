package podnet

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const toolTimeout = 30 * time.Second

// Adding the table first makes the deletion succeed whether it was there or not.
const dropTable = "add table ip kubewright\ndelete table ip kubewright\n"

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

func (n *network) ensureTable(ctx context.Context) (err error) {
	list := func() (string, error) { return tool(ctx, "", "nft", "list", "table", "ip", "kubewright") }
	if n.loadedTable != "" {
		if found, err := list(); err == nil && found == n.loadedTable {
			return nil
		}
	}
	if _, err := tool(ctx, dropTable+fmt.Sprintf("table ip kubewright {"+n.rules+"}\n", n.pods, n.metadataService), "nft", "-f", "-"); err != nil {
		return err
	}
	n.loadedTable, err = list()
	return err
}

func removeTable(ctx context.Context) error {
	if _, err := tool(ctx, dropTable, "nft", "-f", "-"); !errors.Is(err, exec.ErrNotFound) {
		return err
	}
	return nil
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
	listing, _ := tool(ctx, "", "iptables", "-w", "-S", "FORWARD")
	return strings.Split(strings.ReplaceAll(listing, `"kubewright"`, "kubewright"), "\n")
}

// setForwarding appends, so that the host's own rules still come first.
func setForwarding(ctx context.Context, rules, wanted []string) (failure error) {
	change := func(verb, rule string) {
		_, err := tool(ctx, "", "iptables", append([]string{"-w", verb}, strings.Fields(rule)[1:]...)...)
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

func tool(ctx context.Context, input, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, toolTimeout)
	defer cancel()
	var complaint strings.Builder
	command := exec.CommandContext(ctx, name, args...)
	command.Stdin, command.Stderr = strings.NewReader(input), &complaint
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, strings.TrimSpace(complaint.String()))
	}
	return string(output), nil
}
