// Package activate puts a group of staged files to work, proves the result, and goes back if it cannot.
package activate

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/etcd"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/health"
	"kubewright.invalid/agent/internal/relay"
	"kubewright.invalid/agent/internal/stage"
	"kubewright.invalid/agent/internal/systemd"
)

type request struct {
	Group   string
	Digests stage.Digests
	Etcd    etcd.Membership
	// EtcdServers and APIServers are host:port.
	EtcdServers []string `json:"etcd_servers"`
	APIServers  []string `json:"api_servers"`
	// Token is given only when the kubelet has no valid certificate.
	Token string
}

type group struct {
	// gate may refuse a restart that the cluster cannot afford. It runs before any file changes.
	gate  func(ctx context.Context, r request, stale []string) error
	start func(ctx context.Context, r request, files stage.Set) error
}

// order is the one in which groups start.
var order = []string{"etcd", "control-plane", "node"}

var groups = map[string]group{
	"etcd":          {gateEtcd, startEtcd},
	"control-plane": {gateControlPlane, startControlPlane},
	"node":          {nil, startNode},
}

func read() (r request, from, to stage.Set, err error) {
	if err = relay.Arguments(&r); err != nil {
		return
	}
	if _, known := groups[r.Group]; !known {
		return r, nil, nil, fmt.Errorf("no group %q", r.Group)
	}
	if from, err = stage.Active(r.Group); err == nil {
		to, err = stage.Staged(r.Group, r.Digests)
	}
	return
}

// Plan tells what an activation would do, so that the operator's side can drain the node or mint a token first.
func Plan(_ context.Context, _ []string) error {
	_, from, to, err := read()
	if err != nil {
		return err
	}
	return relay.Answer(map[string]any{"first": from == nil, "needs_token": needsToken(to)})
}

func Main(ctx context.Context, _ []string) error {
	r, from, to, err := read()
	if err != nil {
		return err
	}
	g := groups[r.Group]
	if err := awaitValidity(ctx, to); err != nil {
		return err
	}
	if r.Group == "etcd" {
		r.Etcd.NoteHealth(ctx)
	}
	if stale := stage.Stale(from, to); from != nil && g.gate != nil {
		if err := g.gate(ctx, r, stale); err != nil {
			return err
		}
	}
	bringUp := func(from, to stage.Set) error {
		if err := stage.Apply(ctx, from, to); err != nil {
			return err
		}
		if err := runBeforeJoin(ctx, to); err != nil {
			return err
		}
		return g.start(ctx, r, to)
	}
	if err := bringUp(from, to); err != nil {
		if from == nil || reflect.DeepEqual(from, to) {
			return err
		}
		found := fault.Of(err)
		fault.Log("going back to the last good files: %v", err)
		if again := bringUp(to, from); again != nil {
			found.Seen += "; its last good configuration is back in place, but does not work either: " + again.Error()
		} else {
			found.Seen += "; the node is back on its last good configuration"
		}
		return found
	}
	offerTools()
	return stage.SetActive(r.Group, to)
}

// awaitValidity sits out a clock that is a little behind the operator's: the TLS provider cannot backdate.
func awaitValidity(ctx context.Context, files stage.Set) error {
	for _, path := range slices.Sorted(maps.Keys(files)) {
		certificate := health.Certificate(files[path].Content())
		if certificate == nil || !strings.HasPrefix(path, disk.PKI) {
			continue
		}
		early := time.Until(certificate.NotBefore)
		if early > time.Minute {
			return &fault.Fault{Code: "clock-skew", Seen: fmt.Sprintf("%s is not valid for another %s by this node's clock", path, early.Round(time.Second)),
				Cause: "this node's clock is behind the operator's", Fix: "set both clocks (`network.time_servers`), then run `pulumi up` again"}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(early):
		}
	}
	return nil
}

func runBeforeJoin(ctx context.Context, files stage.Set) error {
	script, done := disk.Bin+"/before-join", "before-join-done"
	if _, wanted := files[script]; !wanted || disk.Fact(done) != "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	if output, err := systemd.Run(ctx, script); err != nil {
		seen, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), script+" : "), ":")
		return &fault.Fault{Code: "before-join-failed", Seen: "the pool's `before_join` script failed: " + seen, Evidence: []string{output},
			Fix: "mend the script, then run `pulumi up` again; it runs until it has succeeded once"}
	}
	return disk.Write(disk.State+"/"+done, []byte("yes"), 0o600)
}

// checks holds what proves each unit, if more than that it runs.
var checks = map[string]health.Check{
	etcd.Unit:                         etcd.Healthy,
	apiServer:                         operator.Answers("https://127.0.0.1:6443/readyz"),
	"kube-controller-manager.service": health.Client{}.Answers("https://127.0.0.1:10257/healthz"),
	"kube-scheduler.service":          health.Client{}.Answers("https://127.0.0.1:10259/healthz"),
	containerd:                        containerdAnswers,
	kubelet:                           health.Client{}.Answers("http://127.0.0.1:10248/healthz"),
	"kube-proxy.service":              health.Client{}.Answers("http://127.0.0.1:10256/healthz"),
	"kubewright-podnet.service":       podNetworkConfigured,
	"kubewright-podguard.service":     podsGuarded,
}

func checkOf(unit string) health.Check {
	if check, special := checks[unit]; special {
		return check
	}
	return health.Running(unit)
}

// start starts the units together, and then proves each.
func start(ctx context.Context, units ...string) error {
	since := time.Now()
	for _, unit := range units {
		if stage.Start(ctx, unit) != nil {
			return health.NotRunning(ctx, unit, since)
		}
	}
	for _, unit := range units {
		if err := health.Unit(ctx, unit, since, checkOf(unit)); err != nil {
			return err
		}
		fault.Log("%s is healthy", unit)
	}
	return nil
}

func allBut(files stage.Set, started ...string) []string {
	return slices.DeleteFunc(files.Units(), func(unit string) bool { return slices.Contains(started, unit) })
}

func writable(path string) bool { return unix.Access(path, unix.W_OK) == nil }
