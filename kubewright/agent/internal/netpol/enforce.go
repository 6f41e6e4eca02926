package netpol

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/vishvananda/netlink"

	"kubewright.invalid/agent/internal/daemon"
	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/kube"
	"kubewright.invalid/agent/internal/nft"
)

const (
	Unit       daemon.Unit = "kubewright-network-policy.service"
	cniResults             = "/var/lib/cni/results"
	resync                 = 5 * time.Second
)

var errUnpublished = errors.New("it has not read the compiled policies; see the journal of kubewright-policy-compiler.service on the controllers")

type enforcer struct {
	pods    netip.Prefix
	results string

	rules, sources nft.Table
	sourcesRetry   kube.Retry
	published      *compiled // nil until it is known
	attached       []attachment
	removed        bool // the tables are known to be gone
}

func newEnforcer() *enforcer {
	return &enforcer{results: cniResults, sourcesRetry: kube.Retry{Task: "hold pods to their own addresses, which needs nftables' bridge family"},
		rules: nft.Table{Name: "ip kubewright-policy"}, sources: nft.Table{Name: "bridge kubewright-policy"}}
}

// Enforce is the daemon on each node. It leaves its rules in place when it stops.
func Enforce(ctx context.Context, args []string) error {
	e := newEnforcer()
	var config kube.Config
	flags := flag.NewFlagSet("network-policy", flag.ContinueOnError)
	config.Flags(flags)
	flags.TextVar(&e.pods, "pods", netip.Prefix{}, "the cluster's pod `range`")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if !e.pods.Addr().Is4() {
		return errors.New("--pods must be an IPv4 range, such as 10.244.0.0/16")
	}
	if err := config.Validate(); err != nil {
		return err
	}
	err := e.run(ctx, kube.New(config))
	if ctx.Err() != nil && Unit.Disabled() {
		return Remove(context.Background())
	}
	return err
}

func (e *enforcer) run(ctx context.Context, client *kube.Client) error {
	podsChanged, err := watchFolder(ctx, e.results)
	if err != nil {
		return err
	}
	if saved, err := os.ReadFile(Unit.Path(dataKey)); err == nil {
		e.published, _ = decode(saved)
	}
	mirror := kube.Watch[configMap](ctx, client, publishedPath)
	retry := kube.Retry{Task: "enforce NetworkPolicy"}
	due := time.NewTicker(resync)
	defer due.Stop()
	var unreadable error
	for {
		var again <-chan time.Time
		err := e.apply(ctx)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			again = time.After(retry.Failed(err))
		} else {
			retry.Succeeded()
		}
		if e.published == nil {
			err = errors.Join(err, errUnpublished)
		}
		Unit.Report(errors.Join(err, unreadable))
		select {
		case <-ctx.Done():
			return nil
		case <-again:
		case <-podsChanged:
		case <-due.C:
			e.rules.Check(ctx)
			e.sources.Check(ctx)
		case <-mirror.Changed():
			// An object that is missing says nothing, so deleting it lifts no rule.
			all, _ := mirror.Objects()
			if found, present := all[configMapName]; present {
				unreadable = e.take(found.BinaryData[dataKey])
			}
		}
	}
}

func (e *enforcer) take(packed []byte) error {
	published, err := decode(packed)
	if err != nil {
		return err
	}
	e.published = published
	return disk.Write(Unit.Path(dataKey), packed, 0o600)
}

func (e *enforcer) apply(ctx context.Context) (err error) {
	wanted := e.published
	if wanted != nil && !wanted.Enforced {
		if !e.removed {
			err = e.removeTables(ctx)
			e.removed, e.attached = err == nil, nil
		}
		return err
	}
	attached, err := attachments(e.results)
	if err != nil {
		return err
	}
	if wanted == nil {
		// Pods that ran before this daemon first did keep their network. Later ones get none until the policies are known.
		if len(attached) > 0 {
			return nil
		}
		wanted = &compiled{}
	}
	e.removed = false
	// Some kernels lack this family. Policies hold without it, for pods that cannot forge packets.
	if err := e.sources.Load(ctx, sourceChain(attached)); err == nil {
		e.sourcesRetry.Succeeded()
	} else if ctx.Err() == nil {
		e.sourcesRetry.Failed(err)
	}
	if err := e.rules.Load(ctx, wanted.chains(attached, e.pods)); err != nil {
		return err
	}
	forgetConnections(slices.DeleteFunc(e.attached, func(each attachment) bool { return slices.Contains(attached, each) }))
	e.attached = attached
	return nil
}

// forgetConnections keeps the next pod at an address from taking over what the last one was allowed.
func forgetConnections(gone []attachment) {
	var filters []netlink.CustomConntrackFilter
	for _, each := range gone {
		for _, end := range []netlink.ConntrackFilterType{netlink.ConntrackOrigSrcIP, netlink.ConntrackReplySrcIP} {
			filter := &netlink.ConntrackFilter{}
			_ = filter.AddIP(end, each.address.AsSlice())
			filters = append(filters, filter)
		}
	}
	if len(filters) == 0 {
		return
	}
	if _, err := netlink.ConntrackDeleteFilters(netlink.ConntrackTable, netlink.FAMILY_V4, filters...); err != nil {
		slog.Warn("cannot forget the connections of pods that are gone", "error", err)
	}
}

func (e *enforcer) removeTables(ctx context.Context) error {
	return errors.Join(e.rules.Remove(ctx), e.sources.Remove(ctx))
}

// Remove undoes all that Enforce did.
func Remove(ctx context.Context) error {
	return errors.Join(newEnforcer().removeTables(ctx), Unit.Forget())
}
