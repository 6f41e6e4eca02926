// Package services keeps a restart of kube-proxy from leaving a Service dead.
//
// In nftables mode, kube-proxy empties the chain of an endpoint that has gone, and deletes it only at a later sync.
// Some releases take every chain that they find at their start for filled (`epChainSkipUpdate`). If the endpoint is
// back by then, its chain stays empty.
package services

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"kubewright.invalid/agent/internal/systemd"
)

const (
	table    = "ip kube-proxy"
	endpoint = "endpoint-"
	// kube-proxy takes a chain of such a name for a stale one of its own, and deletes it.
	setAside = endpoint + "emptied-"
)

type chain struct {
	Name string
	// used is set if a rule leads to it.
	used bool
}

var target = regexp.MustCompile(`"target":\s*"(` + endpoint + `[^"]*)"`)

func hasTable(ctx context.Context) (bool, error) {
	tables, err := nft(ctx, "", "list", "tables")
	return strings.Contains(string(tables), "table "+table+"\n"), err
}

// Restore restarts a kube-proxy that has no table. By itself it would wait for a Service to change, or for an hour.
func Restore(ctx context.Context) error {
	if found, err := hasTable(ctx); found || err != nil {
		return err
	}
	slog.Info("restarting kube-proxy, whose table is gone")
	_, err := systemd.Run(ctx, "systemctl", "try-restart", "--no-block", "kube-proxy.service")
	return err
}

// emptyChains returns the endpoints' chains that have no rule. There are none in iptables mode, or before the first start.
func emptyChains(ctx context.Context) ([]chain, error) {
	if found, _ := hasTable(ctx); !found {
		return nil, nil
	}
	listing, err := nft(ctx, "", "--json", "list", "table "+table)
	if err != nil {
		return nil, err
	}
	var objects struct {
		Nftables []struct {
			Chain *chain
			Rule  *struct{ Chain string }
		}
	}
	if err := json.Unmarshal(listing, &objects); err != nil {
		return nil, err
	}
	filled, used := map[string]bool{}, map[string]bool{}
	for _, match := range target.FindAllSubmatch(listing, -1) {
		used[string(match[1])] = true
	}
	var chains []chain
	for _, object := range objects.Nftables {
		if object.Rule != nil {
			filled[object.Rule.Chain] = true
		} else if found := object.Chain; found != nil && strings.HasPrefix(found.Name, endpoint) {
			chains = append(chains, chain{found.Name, used[found.Name]})
		}
	}
	return slices.DeleteFunc(chains, func(c chain) bool { return filled[c.Name] }), nil
}

// Dead names the empty chains that a Service's traffic is sent to.
func Dead(ctx context.Context) (names []string, err error) {
	chains, err := emptyChains(ctx)
	for _, c := range chains {
		if c.used {
			names = append(names, c.Name)
		}
	}
	return names, err
}

// Prepare runs before kube-proxy starts. It renames the empty chains, so that kube-proxy makes anew those that it needs.
// Unlike a deletion, that works on a chain in use. No rule changes, so traffic goes on.
func Prepare(ctx context.Context, _ []string) error {
	chains, err := emptyChains(ctx)
	var script strings.Builder
	for _, c := range chains {
		if !strings.HasPrefix(c.Name, setAside) {
			fmt.Fprintf(&script, "rename chain %s %s %s%s\n", table, c.Name, setAside, rand.Text())
		}
	}
	if script.Len() > 0 {
		_, err = nft(ctx, script.String(), "--file", "-")
	}
	return err
}

func nft(ctx context.Context, input string, args ...string) ([]byte, error) {
	var complaint bytes.Buffer
	command := exec.CommandContext(ctx, "nft", args...)
	command.Env = []string{"PATH=" + systemd.Path}
	command.Stdin, command.Stderr = strings.NewReader(input), &complaint
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("nft %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(complaint.Bytes()))
	}
	return output, nil
}
