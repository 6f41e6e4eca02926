// kubewright-agent runs kubewright's steps on a node, and the few daemons that a cluster needs without an image.
//
// A step reads its arguments as JSON on stdin. It can be killed at any point and run again.
package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"kubewright.invalid/agent/internal/activate"
	"kubewright.invalid/agent/internal/approver"
	"kubewright.invalid/agent/internal/backup"
	"kubewright.invalid/agent/internal/balancer"
	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/etcd"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/firewall"
	"kubewright.invalid/agent/internal/netpol"
	"kubewright.invalid/agent/internal/podnet"
	"kubewright.invalid/agent/internal/receive"
	"kubewright.invalid/agent/internal/relay"
	"kubewright.invalid/agent/internal/services"
	"kubewright.invalid/agent/internal/vrrp"
)

type command func(ctx context.Context, args []string) error

var daemons = map[string]command{
	"approver":        approver.Main,
	"balancer":        balancer.Main,
	"firewall":        firewall.Main,
	"network-policy":  netpol.Enforce,
	"podguard":        podnet.Guard,
	"podnet":          podnet.Main,
	"policy-compiler": netpol.Publish,
	"vrrp":            vrrp.Main,
	// Its unit runs it while an activation may hold the lock.
	"before-kube-proxy": services.Prepare,
}

// These change nothing that runs on this node, so any number may run at once.
var queries = map[string]command{
	"adopted-api":  activate.AdoptedAPI,
	"adoption":     activate.Adoption,
	"api":          relay.Main,
	"etcd-check":   etcd.Check,
	"etcd-leave":   etcd.Leave,
	"etcd-space":   etcd.Space,
	"await-ready":  activate.AwaitReady,
	"inspect":      activate.Inspect,
	"plan":         activate.Plan,
	"backup":       backup.Main,
	"backup-state": backup.State,
	"rebooted":     activate.Rebooted,
	"secret-keys":  activate.SecretKeys,
	"serve":        receive.Serve,
}

var steps = map[string]command{
	"activate":     activate.Main,
	"end-adoption": activate.EndAdoption,
	"hand-back":    activate.HandBack,
	"etcd-defrag":  etcd.Defrag,
	"etcd-disarm":  etcd.Disarm,
	"reboot":       activate.Reboot,
	"receive":      receive.Main,
	"retire":       activate.Retire,
	"stage":        activate.Stage,
	"uninstall":    activate.Uninstall,

	// An agent of protocol 1 would misread this request and leave etcd. It does not know this name.
	"activate-etcd": activate.Main,
}

const (
	stepDeadline = 30 * time.Minute
	// protocol is the version of the requests and answers. The operator's side gives its own in protocolVariable.
	protocol, protocolVariable = "2", "KUBEWRIGHT_PROTOCOL"
)

func main() {
	syscall.Umask(0o022)
	name, args := "", os.Args[1:]
	if len(args) > 0 {
		name, args = args[0], args[1:]
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	var err error
	switch {
	case daemons[name] != nil:
		if err = daemons[name](ctx, args); ctx.Err() != nil {
			err = nil
		}
	case queries[name] != nil:
		err = queries[name](ctx, args)
	case steps[name] != nil:
		err = runStep(ctx, name, args)
	default:
		names := slices.Concat(slices.Collect(maps.Keys(daemons)), slices.Collect(maps.Keys(queries)), slices.Collect(maps.Keys(steps)))
		slices.Sort(names)
		fmt.Fprintln(os.Stderr, "usage: kubewright-agent", strings.Join(names, "|"))
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, fault.Report(disk.NodeName(), err))
		if os.Getenv(protocolVariable) != "" {
			_ = relay.Answer(map[string]any{"fault": fault.Summarize(disk.NodeName(), err)})
		}
		os.Exit(1)
	}
}

// checkProtocol lets a node leave with whatever agent it has, since no later run would install another.
func checkProtocol(step string) error {
	given := os.Getenv(protocolVariable)
	if given == "" || given == protocol || step == "uninstall" || step == "retire" {
		return nil
	}
	return &fault.Fault{Code: "agent-outdated", Seen: fmt.Sprintf("this node's agent speaks protocol %s, and the request is in protocol %s", protocol, given),
		Fix: "run `pulumi up`, which installs this release's agent"}
}

func runStep(ctx context.Context, name string, args []string) error {
	if err := checkProtocol(name); err != nil {
		return err
	}
	// A step that loses its SSH connection finishes all the same, and the next run waits for it.
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	ctx, cancel := context.WithTimeout(ctx, stepDeadline)
	defer cancel()
	if err := disk.Lock(ctx); err != nil {
		return err
	}
	fault.StartLog(name, args)
	return steps[name](ctx, args)
}
