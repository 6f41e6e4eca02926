// Package firewall keeps the cluster's own ports, and its pods, from the other machines of an existing network.
//
// Its table stands beside the host's firewall, if there is one, and narrows what that lets in.
package firewall

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"kubewright.invalid/agent/internal/daemon"
	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/kube"
	"kubewright.invalid/agent/internal/netpol"
	"kubewright.invalid/agent/internal/nft"
)

const (
	Unit      daemon.Unit = "kubewright-firewall.service"
	tableName             = "inet kubewright-firewall"
	knownFile             = "machines.json"
	poll                  = time.Second
	resync                = 5 * time.Second
)

type settings struct {
	serversFile    string
	trusted        []netip.Prefix
	member         netip.Addr
	tcp, udp       []uint64
	pods, services netip.Prefix
	podLinks       []string
	api            kube.Config
}

// known is kept on disk, for a boot at which neither the API nor etcd answers.
type known struct {
	// Machines are the Nodes. It is nil until they have been listed once.
	Machines []netip.Prefix
	Members  []netip.Prefix
	// Servers are the controllers and members, who alone may reach etcd.
	Servers []netip.Prefix
}

// withServers keeps a controller that has left the cluster file until it has left the cluster too.
func (k known) withServers(listed []netip.Prefix) known {
	leaving := slices.DeleteFunc(slices.Clone(k.Servers), func(each netip.Prefix) bool { return !slices.Contains(k.Machines, each) })
	k.Servers = unique(slices.Concat(listed, k.Members, leaving))
	return k
}

func parse(args []string) (s settings, err error) {
	flags := flag.NewFlagSet("firewall", flag.ContinueOnError)
	s.api.Flags(flags)
	flags.StringVar(&s.serversFile, "servers-file", "", "`file` with the addresses of the controllers and etcd members")
	flags.TextVar(&s.member, "member", netip.Addr{}, "this machine's `IP` address, if it runs etcd")
	flags.TextVar(&s.pods, "pods", netip.Prefix{}, "the cluster's pod `range`, if this machine runs pods")
	flags.TextVar(&s.services, "services", netip.Prefix{}, "the cluster's Service `range`")
	port := func(text string) (uint64, error) { return strconv.ParseUint(text, 10, 16) }
	flags.Func("tcp", "the `ports` that only machines and pods may reach", list(&s.tcp, port))
	flags.Func("udp", "the `ports` that only machines may reach", list(&s.udp, port))
	flags.Func("trusted", "the `ranges` that may reach everything", list(&s.trusted, netip.ParsePrefix))
	flags.Func("pod-links", "the `links` that pods' packets come in by (default: any)", list(&s.podLinks, func(text string) (string, error) { return text, nil }))
	switch err = flags.Parse(args); {
	case err != nil:
	case s.serversFile == "":
		err = errors.New("--servers-file is required")
	case s.pods.IsValid() && s.services.IsValid():
		err = s.api.Validate()
	case s.pods.IsValid() || !s.member.IsValid():
		err = errors.New("give --pods and --services, or --member")
	}
	return s, err
}

func list[T any](into *[]T, parse func(string) (T, error)) func(string) error {
	return func(texts string) error {
		for text := range strings.SplitSeq(texts, ",") {
			value, err := parse(text)
			if err != nil {
				return err
			}
			*into = append(*into, value)
		}
		return nil
	}
}

// Main leaves its rules in place when it stops.
func Main(ctx context.Context, args []string) error {
	s, err := parse(args)
	if err != nil {
		return err
	}
	s.run(ctx)
	if Unit.Disabled() {
		return Remove(context.Background())
	}
	return nil
}

func (s settings) run(ctx context.Context) {
	f := filter{settings: s, table: nft.Table{Name: tableName}, joined: s.pods.IsValid() && disk.Exists(s.api.CertFile)}
	if err := disk.Load(knownFile, &f.saved); err != nil {
		slog.Warn("cannot read the machines that were known", "error", err)
	}
	f.known = f.saved
	var nodes *kube.Mirror[node]
	var nodesChanged <-chan struct{}
	if s.pods.IsValid() {
		nodes = kube.Watch[node](ctx, kube.New(s.api), "/api/v1/nodes")
		nodesChanged = nodes.Changed()
	}
	own := memberAt(s.member)
	retry, etcdRetry := kube.Retry{Task: "load the firewall's rules"}, kube.Retry{Task: "ask etcd for the cluster's machines"}
	polling, checking := time.NewTicker(poll), time.NewTicker(resync)
	for due := true; ; {
		if due && s.member.IsValid() {
			if err := f.askEtcd(ctx, own); err != nil {
				etcdRetry.Failed(err)
			} else {
				etcdRetry.Succeeded()
			}
		}
		err := f.apply(ctx)
		if ctx.Err() != nil {
			return
		} else if err != nil {
			retry.Failed(err)
		} else {
			retry.Succeeded()
		}
		Unit.Report(err)
		select {
		case <-ctx.Done():
			return
		case <-polling.C:
			due = true
		case <-checking.C:
			due = false
			f.table.Check(ctx)
		case <-nodesChanged:
			all, _ := nodes.Objects()
			due, f.known.Machines = false, addressesOf(all)
		}
	}
}

type filter struct {
	settings
	table        nft.Table
	known, saved known
	joined       bool // this was a node already when the daemon started
}

func (f *filter) askEtcd(ctx context.Context, own member) error {
	members, err := own.members(ctx)
	if err != nil {
		return err
	}
	if f.known.Members = members; f.pods.IsValid() {
		return nil
	}
	machines, err := own.inventory(ctx)
	if err == nil {
		f.known.Machines = machines
	}
	return err
}

func (f *filter) apply(ctx context.Context) error {
	text, err := os.ReadFile(f.serversFile)
	if err != nil {
		return err
	}
	listed := addressesIn(strings.Fields(string(text)))
	if len(listed) == 0 {
		return fmt.Errorf("%s lists no address", f.serversFile)
	}
	f.known = f.known.withServers(listed)
	machines := f.known.Machines
	// At its first start on a running node, it must not cut off the nodes that it has yet to hear of.
	if machines == nil && f.joined {
		machines = []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0)}
	}
	var ownPods []netip.Addr
	if f.pods.IsValid() && len(f.podLinks) == 0 {
		ownPods = netpol.PodAddresses()
	}
	if err := f.table.Load(ctx, f.chains(f.known.Servers, machines, ownPods...)); err != nil || reflect.DeepEqual(f.known, f.saved) {
		return err
	}
	slog.Info("machines changed", "servers", f.known.Servers, "nodes", len(f.known.Machines))
	if err = disk.Save(knownFile, f.known); err == nil {
		f.saved = f.known
	}
	return err
}

// Remove takes the table away.
func Remove(ctx context.Context) error {
	return errors.Join((&nft.Table{Name: tableName}).Remove(ctx), Unit.Forget())
}
