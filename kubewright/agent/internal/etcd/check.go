package etcd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/health"
	"kubewright.invalid/agent/internal/relay"
)

var peerClient = health.Client{CA: Client.CA, Cert: disk.PKI + "/etcd/peer.crt", Key: disk.PKI + "/etcd/peer.key"}

// BlamePeerPorts names a blocked way between the members, which clients see only as ill health.
func BlamePeerPorts(ctx context.Context, endpoints []string, seen error) error {
	if !HasData() {
		return seen
	}
	var peers []string
	for _, endpoint := range endpoints {
		peers = append(peers, strings.TrimSuffix(endpoint, ":2379")+":2380")
	}
	if errs := peerClient.Ask(ctx, peers, "/version"); health.Passed(errs) < len(peers) {
		return health.Unreachable("etcd", peers, errs)
	}
	return seen
}

// Check sees that each of the given addresses has a voting member that serves, and that etcd takes writes.
func Check(ctx context.Context, _ []string) error {
	var addresses, endpoints []string
	if err := relay.Arguments(&addresses); err != nil {
		return err
	}
	for _, address := range addresses {
		endpoints = append(endpoints, endpoint(address))
	}
	if err := Client.Reach(ctx, health.Brief, "etcd", endpoints, HealthPath, len(endpoints)); err != nil {
		return BlamePeerPorts(ctx, endpoints, err)
	}
	all, err := members(ctx, []string{Local})
	if err != nil {
		return err
	}
	for _, address := range addresses {
		if !slices.ContainsFunc(all, func(m member) bool { return m.address() == address && !m.IsLearner }) {
			return &fault.Fault{Code: "etcd-split", Seen: fmt.Sprintf("the etcd at %s is no voting member of this node's cluster", address),
				Fix: "run `kubewright doctor`; replace the node that has that address"}
		}
	}
	own, err := StatusOf(ctx, Local)
	if own.full() {
		return own.fullFault()
	}
	return err
}
