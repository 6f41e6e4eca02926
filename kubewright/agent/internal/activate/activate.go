// Package activate puts a group of staged files to work, checks the result, and goes back if it cannot.
package activate

import (
	"context"
	"crypto/tls"
	"errors"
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
	"kubewright.invalid/agent/internal/firewall"
	"kubewright.invalid/agent/internal/health"
	"kubewright.invalid/agent/internal/host"
	"kubewright.invalid/agent/internal/netpol"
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
	nodeChange
}

type group struct {
	// gate may refuse a restart that the cluster cannot afford. It runs before any file changes.
	gate  func(ctx context.Context, r request, restarts []string) error
	start func(ctx context.Context, r request, files stage.Set) error
	// check is what a unit must go on passing, if not checkOf.
	check func(r request, unit string) health.Check
	// done runs once the group works, on its new files or on its last good ones.
	done func() error
	// facts are files that say how the cluster is, which a rollback of this node does not change.
	facts []string
}

// order is the one in which groups start.
var order = []string{"etcd", "control-plane", "node"}

var groups = map[string]group{
	"etcd":          {gate: gateEtcd, start: startEtcd, check: etcdCheck},
	"control-plane": {gate: gateControlPlane, start: startControlPlane},
	"node":          {gate: gateNode, start: startNode, check: nodeCheck, done: endNode, facts: []string{signerFile}},
}

// A change and its rollback together fit a step's deadline.
const changeTime, rollbackTime = 20 * time.Minute, 10 * time.Minute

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

// Plan tells what an activation would do, so that the operator's side can first drain the node, mint a token, or see
// that the pods still fit.
func Plan(_ context.Context, _ []string) error {
	_, from, to, err := read()
	if err != nil {
		return err
	}
	return relay.Answer(map[string]any{"first": from == nil, "needs_token": needsToken(to), "kubelet": string(to[kubeletConfig].Content())})
}

func Main(ctx context.Context, _ []string) error {
	r, _, to, err := read()
	if err != nil {
		return err
	}
	if err := refuseWhileHandingBack(); err != nil {
		return err
	}
	// Only now are both the files and the keys sure to be staged.
	if err := stage.HandOver(allGroups...); err != nil {
		return err
	}
	from, err := stage.Active(r.Group)
	if err != nil {
		return err
	}
	switch r.Group {
	case "node":
		if err := beginNode(&r, from == nil); err != nil {
			return err
		}
	case "etcd":
		// Without it, a member would take its own data for another cluster's, and join anew.
		if r.Etcd.ClusterToken == "" {
			return errors.New("the request has no cluster token, so etcd was left as it is")
		}
		if !takesOver("etcd") {
			r.Etcd.NoteHealth(ctx)
		}
	}
	if takesOver(r.Group) {
		err = groups[r.Group].takeOver(ctx, r, to)
	} else {
		err = groups[r.Group].activate(ctx, r, from, to)
	}
	if err != nil {
		return err
	}
	offerTools()
	if r.Group == "etcd" && (from != nil || r.Etcd.Snapshot != "") {
		return r.Etcd.ResumeWrites(ctx)
	}
	return nil
}

func (g group) activate(ctx context.Context, r request, from, to stage.Set) error {
	if err := checkPairs(to); err != nil {
		return err
	}
	if err := awaitValidity(ctx, to); err != nil {
		return errors.Join(err, useTimeServers(ctx, r.Group, from, to))
	}
	change := ctx
	if from != nil {
		var cancel context.CancelFunc
		change, cancel = context.WithTimeout(ctx, changeTime)
		defer cancel()
	}
	if from != nil && g.gate != nil {
		if err := g.gate(change, r, stage.Restarts(from, to)); err != nil {
			return err
		}
	}
	present, err := stage.Try(r.Group, from, to)
	if err != nil {
		return err
	}
	if from == nil {
		// These never worked, and one that could not be written may not be removable either.
		if err := stage.Apply(change, present, nil); err != nil {
			fault.Log("cannot take away what an earlier attempt left: %v", err)
		}
		present = nil
	}
	putKernelBack := host.NoteKernel(to)
	since, changed := time.Now(), stage.Restarts(present, to)
	// A first activation has nothing to go back to, so it does not wait to see its units stay up.
	if err = g.bringUp(change, r, present, to); err == nil && from != nil {
		err = g.stayUp(change, r, to, since, changed)
	}
	if err == nil {
		return errors.Join(stage.SetActive(r.Group, to), g.end())
	}
	back := g.lastGood(from, to)
	if from == nil || reflect.DeepEqual(back, to) {
		return err
	}
	found := fault.Of(err)
	fault.Log("going back to the last good files: %v", err)
	putKernelBack()
	// The change may have failed because its time ran out.
	rollback, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTime)
	defer cancel()
	maps.Copy(present, to)
	since, changed = time.Now(), stage.Restarts(present, back)
	if again := apply(rollback, present, back); again != nil {
		found.Seen += "; its last good configuration could not be put back: " + again.Error()
	} else if again := errors.Join(stage.SetActive(r.Group, back), g.resume(rollback, r, back, since, changed)); again != nil {
		found.Seen += "; its last good configuration is back in place, but does not work either: " + again.Error()
	} else {
		found.Seen += "; the node is back on its last good configuration"
	}
	return found
}

func (g group) bringUp(ctx context.Context, r request, from, to stage.Set) error {
	changed := stage.Changed(from, to)
	if err := stage.Apply(ctx, from, to); err != nil {
		return err
	}
	// The script may be what installs the kernel's modules.
	if err := runBeforeJoin(ctx, to); err != nil {
		return err
	}
	if err := host.Load(ctx, to, changed); err != nil {
		return err
	}
	if err := restartNamed(ctx); err != nil {
		return err
	}
	return g.start(ctx, r, to)
}

// resume starts the last good files, and holds them to the same checks as the change.
func (g group) resume(ctx context.Context, r request, files stage.Set, since time.Time, changed []string) error {
	// A unit of the host's that fails does not keep the cluster's from starting.
	named := restartNamed(ctx)
	if err := g.start(ctx, r, files); err != nil {
		return err
	}
	if err := g.stayUp(ctx, r, files, since, changed); err != nil {
		return err
	}
	return errors.Join(named, g.end())
}

func (g group) stayUp(ctx context.Context, r request, files stage.Set, since time.Time, changed []string) error {
	lasting := map[string]health.Check{}
	for _, unit := range files.Units() {
		if lasting[unit] = checkOf(unit); g.check != nil {
			lasting[unit] = g.check(r, unit)
		}
	}
	return health.StayUp(ctx, since, changed, lasting)
}

func (g group) end() error {
	if g.done == nil {
		return nil
	}
	return g.done()
}

// lastGood is the active set, but for what is not this group's to take back.
func (g group) lastGood(from, to stage.Set) stage.Set {
	back := stage.Set{}
	maps.Copy(back, from)
	for path, file := range to {
		if file.Owner != "" || slices.Contains(g.facts, path) {
			back[path] = file
		}
	}
	return back
}

// apply writes a set's files, and has the host take up those that are its own.
func apply(ctx context.Context, from, to stage.Set) error {
	changed := stage.Changed(from, to)
	if err := stage.Apply(ctx, from, to); err != nil {
		return err
	}
	return host.Load(ctx, to, changed)
}

// checkPairs looks at certificates and keys together, since two steps stage them.
func checkPairs(files stage.Set) error {
	for _, path := range files.Own() {
		name, isKey := strings.CutSuffix(path, ".key")
		certificate, paired := files[name+".crt"]
		if !isKey || !paired || !strings.HasPrefix(path, disk.PKI) {
			continue
		}
		if _, err := tls.X509KeyPair(certificate.Content(), files[path].Content()); err != nil {
			return &fault.Fault{Code: "stage-differs", Seen: fmt.Sprintf("the staged %s is not the key of its certificate, so nothing was changed", path),
				Cause: "a run changed only one of the two", Fix: "run `pulumi up` again, with no `--target`"}
		}
	}
	return nil
}

// useTimeServers lets new time servers go ahead of the rest: a node whose clock is wrong could never get to them.
func useTimeServers(ctx context.Context, group string, from, to stage.Set) error {
	clock := maps.Clone(to)
	maps.DeleteFunc(clock, func(path string, _ stage.File) bool { return !slices.Contains(host.ClockFiles, path) })
	if _, err := stage.Try(group, from, clock); err != nil {
		return err
	}
	return apply(ctx, clock, clock)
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
		if err := health.Sleep(ctx, early); err != nil {
			return err
		}
	}
	return nil
}

// beforeJoin is a variable for the tests' sake.
var beforeJoin = disk.Bin + "/before-join"

// hasJoined also holds where a first activation got that far and was killed before its record.
func hasJoined(files stage.Set) bool {
	return etcd.ClusterToken() != "" || signedNow(clientCert, files) == nil || slices.ContainsFunc(order, func(group string) bool {
		active, err := stage.Active(group)
		return active != nil || err != nil
	})
}

func runBeforeJoin(ctx context.Context, files stage.Set) error {
	script, done := beforeJoin, "before-join-done"
	if _, wanted := files[script]; !wanted || disk.Fact(done) != "" || hasJoined(files) {
		return nil
	}
	if err := writeEarly(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	if output, err := systemd.Run(ctx, script); err != nil {
		seen, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), script+" : "), ":")
		return &fault.Fault{Code: "before-join-failed", Seen: "the pool's `before_join` script failed: " + seen, Evidence: []string{output},
			Fix: "fix the script, then run `pulumi up` again; it runs until it has succeeded once"}
	}
	return disk.Write(disk.State+"/"+done, []byte("yes"), 0o600)
}

// writeEarly gives the script those of the pool's files that belong to a later group.
func writeEarly(ctx context.Context) error {
	payload, err := stagedHost()
	if err != nil {
		return err
	}
	for group, paths := range payload.Host.Early {
		files, err := stage.Staged(group, nil)
		if err != nil {
			return err
		}
		maps.DeleteFunc(files, func(path string, _ stage.File) bool { return !slices.Contains(paths, path) })
		if _, err := stage.Try(group, nil, files); err != nil {
			return err
		}
		if err := stage.Apply(ctx, nil, files); err != nil {
			return err
		}
	}
	return nil
}

// checks holds what each unit must pass, if more than that it runs.
var checks = map[string]health.Check{
	etcd.Unit:                         etcd.Healthy,
	apiServer:                         operator.Answers("https://127.0.0.1:6443/readyz"),
	"kube-controller-manager.service": health.Client{}.Answers("https://127.0.0.1:10257/healthz"),
	"kube-scheduler.service":          health.Client{}.Answers("https://127.0.0.1:10259/healthz"),
	containerd:                        containerdAnswers,
	kubelet:                           health.Client{}.Answers("http://127.0.0.1:10248/healthz"),
	kubeProxy:                         health.Client{}.Answers("http://127.0.0.1:10256/healthz"),
	"kubewright-podnet.service":       podNetworkConfigured,
	"kubewright-podguard.service":     podsGuarded,
	string(netpol.Unit):               netpol.Unit.Healthy,
	string(firewall.Unit):             firewall.Unit.Healthy,
}

func checkOf(unit string) health.Check {
	if check, special := checks[unit]; special {
		return check
	}
	return health.Running(unit)
}

// start starts the units together, and then checks each.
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
