// Package podnet joins the nodes' pod ranges over the kernel's VXLAN, and configures the upstream CNI plugins for this node's.
package podnet

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"time"

	"kubewright.invalid/agent/internal/kube"
	"kubewright.invalid/agent/internal/netpol"
	"kubewright.invalid/agent/internal/nft"
)

// network is this node's part of the pod network.
type network struct {
	node           string
	address        netip.Addr
	pods, services netip.Prefix
	backend        string
	layout

	rules         string // the table's chains, with the pods' range and the metadata address left open
	table         nft.Table
	firewallSound bool // at the last resync, so that another node's coming starts no program here
}

// layout is what no flag changes.
type layout struct {
	conflist, leases string
	metadataService  netip.Addr
	resync           time.Duration
}

var standard = layout{
	conflist: "/etc/cni/net.d/01-kubewright.conflist",
	// Under /run, so that the leases of pods that died with the machine go with them.
	leases:          "/run/cni/networks",
	metadataService: netip.MustParseAddr("169.254.169.254"),
	resync:          15 * time.Second,
}

func Main(ctx context.Context, args []string) error {
	n, config, err := parse(args)
	if err != nil {
		return err
	}
	n.run(ctx, kube.New(config))
	return nil
}

func parse(args []string) (n *network, config kube.Config, err error) {
	n = &network{layout: standard, table: nft.Table{Name: tableName}, rules: masqueradeRules + guardRules}
	flags := flag.NewFlagSet("podnet", flag.ContinueOnError)
	config.Flags(flags)
	flags.StringVar(&n.node, "node", "", "this node's `name`")
	n.addressFlags(flags)
	flags.StringVar(&n.backend, "backend", "nftables", "what host ports are mapped with: nftables or iptables")
	switch err = flags.Parse(args); {
	case err != nil:
	case n.node == "":
		err = errors.New("--node is required")
	case !n.address.Is4():
		err = errors.New("--address must be this node's IPv4 address")
	case !n.pods.Addr().Is4() || n.pods != n.pods.Masked():
		err = errors.New("--pods must be an IPv4 range, such as 10.244.0.0/16")
	case !n.services.Addr().Is4():
		err = errors.New("--services must be an IPv4 range, such as 10.96.0.0/16")
	case n.backend != "nftables" && n.backend != "iptables":
		err = fmt.Errorf("--backend must be nftables or iptables, not %q", n.backend)
	default:
		err = config.Validate()
	}
	return n, config, err
}

func (n *network) addressFlags(flags *flag.FlagSet) {
	flags.TextVar(&n.address, "address", netip.Addr{}, "this node's `IP` address")
	flags.TextVar(&n.pods, "pods", netip.Prefix{}, "the cluster's pod `range`")
	flags.TextVar(&n.services, "services", netip.Prefix{}, "the cluster's Service `range`")
}

// run leaves everything in place when it ends, so that a restart costs no packet.
func (n *network) run(ctx context.Context, client *kube.Client) {
	nodes := kube.Watch[node](ctx, client, "/api/v1/nodes")
	retry := kube.Retry{Task: "set up the pod network"}
	due := time.NewTimer(0)
	defer due.Stop()
	var wanted plan
	for {
		select {
		case <-ctx.Done():
			return
		case <-due.C:
			n.firewallSound = false
		case <-nodes.Changed():
			all, _ := nodes.Objects()
			next := n.planFor(all)
			if next.equal(wanted) {
				continue
			}
			wanted = next
			slog.Info("nodes changed", "range", wanted.subnet, "peers", len(wanted.peers), "ignored", wanted.ignored)
		}
		if err := n.apply(ctx, wanted); err == nil {
			retry.Succeeded()
			due.Reset(n.resync)
		} else if ctx.Err() == nil {
			due.Reset(retry.Failed(err))
		}
	}
}

// apply changes only what differs from the plan. The CNI file comes last, since it makes the node Ready.
func (n *network) apply(ctx context.Context, wanted plan) error {
	// A broken firewall tool must not cut the pods that run already off from new nodes.
	var firewall error
	if !n.firewallSound {
		firewall = errors.Join(n.ensureTable(ctx), n.ensureForwarding(ctx), n.ensureServiceRoute())
		n.firewallSound = firewall == nil
	}
	if wanted.peers == nil {
		return firewall
	}
	device, err := ensureDevice(n.address, wanted)
	if err != nil {
		return errors.Join(firewall, err)
	}
	peers := ensurePeers(device, wanted.peers)
	if firewall != nil || !wanted.subnet.IsValid() {
		return errors.Join(firewall, peers)
	}
	return errors.Join(peers, n.ensureCNI(wanted.subnet, device.Attrs().MTU))
}

// Guard keeps pods from the metadata service, and the Services in reach, where another program connects the pods.
func Guard(ctx context.Context, args []string) error {
	n := &network{layout: standard, table: nft.Table{Name: tableName}, rules: guardRules}
	flags := flag.NewFlagSet("podguard", flag.ContinueOnError)
	n.addressFlags(flags)
	if err := flags.Parse(args); err != nil {
		return err
	}
	for {
		if err := n.ensureTable(ctx); err != nil && ctx.Err() == nil {
			return err
		}
		if err := n.ensureServiceRoute(); err != nil { // At boot, the link may have no address yet.
			slog.Warn("the Services have no route", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(n.resync):
		}
	}
}

// Remove undoes all that the daemon and the policies' enforcer did, and takes away the bridge and the leases that the CNI plugins made for it.
func Remove() error { return standard.remove(context.Background()) }

func (l layout) remove(ctx context.Context) error {
	// Without the CNI file, a bridge of that name is someone else's.
	if _, err := os.Stat(l.conflist); err == nil {
		if err := errors.Join(removeLink(bridgeName), os.RemoveAll(l.leases+"/"+networkName)); err != nil {
			return err
		}
		if err := os.Remove(l.conflist); err != nil {
			return err
		}
	}
	return errors.Join(removeLink(deviceName), removeServiceRoute(), (&nft.Table{Name: tableName}).Remove(ctx), removeForwarding(ctx), netpol.Remove(ctx))
}
