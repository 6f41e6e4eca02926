package activate

// This file stops kubeadm's programs as each group takes their place, and starts them again. Their files go among the
// original-file backups. etcd's data, the images and the Node stay where they are.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kubewright.invalid/agent/internal/backup"
	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/etcd"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/health"
	"kubewright.invalid/agent/internal/podnet"
	"kubewright.invalid/agent/internal/stage"
	"kubewright.invalid/agent/internal/systemd"
)

const (
	manifests = "/etc/kubernetes/manifests"
	// kubeletAside exists while the kubelet's certificates on this disk are not kubeadm's.
	kubeletAside = adoptionFolder + "/kubelet-aside"
	renewalTimer = "k8s-certs-renew.timer"
)

var (
	controlPlanePods = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}
	// renewal is Kubespray's, and would write over the certificates.
	renewal     = []string{stage.UnitFolder + "/" + renewalTimer, stage.UnitFolder + "/multi-user.target.wants/" + renewalTimer}
	kubeletKeys = []string{kubeletFile, bootstrapFile, filepath.Dir(clientCert)}
)

// kubeadms is what kubeadm has in a group's place.
type kubeadms struct {
	// prepare runs before the group's units are written. It may refuse.
	prepare func(ctx context.Context, files stage.Set) error
	// gate may refuse a hand-back that the cluster cannot afford.
	gate func(ctx context.Context) error
	// leave runs on the way back, while kubewright's units are still there.
	leave func(ctx context.Context) error
	// aside are the files and folders that were taken away for the group.
	aside []string
	// works is what kubeadm's programs must pass once they are back.
	works func(ctx context.Context, a adoption) error
}

var ofKubeadm = map[string]kubeadms{
	"etcd":          {prepare: prepareEtcd, gate: mayLeaveEtcd, leave: leaveEtcd, aside: manifestsOf("etcd"), works: etcdWorks},
	"control-plane": {aside: append(manifestsOf(controlPlanePods...), renewal...), works: controlPlaneWorks},
	"node":          {prepare: stopKubelet, leave: leaveNode, aside: kubeletKeys, works: kubeletWorks},
}

func manifestsOf(programs ...string) (paths []string) {
	for _, program := range programs {
		paths = append(paths, manifests+"/"+program+".yaml")
	}
	return paths
}

// takeOver is a first activation that has something to go back to.
func (g group) takeOver(ctx context.Context, r request, files stage.Set) error {
	if err := errors.Join(checkPairs(files), awaitValidity(ctx, files)); err != nil {
		return err
	}
	if prepare := ofKubeadm[r.Group].prepare; prepare != nil {
		if err := prepare(ctx, files); err != nil {
			return err
		}
	}
	err := g.activate(ctx, r, nil, files)
	if err == nil {
		return nil
	}
	found := fault.Of(err)
	fault.Log("going back to kubeadm's programs: %v", err)
	rollback, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTime)
	defer cancel()
	if again := giveBack(rollback, r.Group); again != nil {
		found.Seen += "; kubeadm's programs could not be brought back either: " + again.Error()
	} else {
		found.Seen += "; kubeadm's programs run here again"
	}
	return found
}

// giveBack keeps the group's record until the end, so that a killed run does it all again.
func giveBack(ctx context.Context, group string) error {
	theirs := ofKubeadm[group]
	a, err := readAdoption()
	if err != nil {
		return err
	}
	files, err := stage.Written(group)
	if err != nil {
		return err
	}
	// What a later group still runs with stays until the uninstall.
	for _, later := range order[slices.Index(order, group)+1:] {
		used, err := stage.Active(later)
		if err != nil {
			return err
		}
		maps.DeleteFunc(files, func(path string, _ stage.File) bool { return used[path].Owner == group })
	}
	if theirs.leave != nil {
		if err := theirs.leave(ctx); err != nil {
			return err
		}
	}
	roots := slices.Clone(theirs.aside)
	for _, unit := range files.Units() {
		roots = append(roots, filepath.Join(stage.UnitFolder, unit+".d"))
	}
	if err := stage.Apply(ctx, files, nil); err != nil {
		return err
	}
	aside, err := claimedUnder(roots...)
	slices.Reverse(aside)
	if err = errors.Join(err, disk.Release(aside...), systemd.Change(ctx, "systemctl", "daemon-reload")); err != nil {
		return err
	}
	for line := range strings.Lines(disk.Fact(disk.SurveyFile)) {
		if entry := strings.Fields(line); slices.Contains(files.Units(), entry[1]) {
			if err := putBack(ctx, entry); err != nil {
				return err
			}
		}
	}
	if err := health.Until(ctx, health.Patience, func(ctx context.Context) error { return theirs.works(ctx, a) }); err != nil {
		return &fault.Fault{Code: "hand-back-failed", Seen: fmt.Sprintf("kubeadm's %s is back in place, and does not work", group),
			Fix: "fix what `journalctl -u kubelet` and `crictl ps -a` show on the host, then run the same command again", Evidence: []string{err.Error()}}
	}
	return stage.Forget(group)
}

func setAside(paths ...string) error {
	if err := disk.Claim(paths...); err != nil {
		return err
	}
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}

func crictl(ctx context.Context, args ...string) (string, error) {
	found, _ := filepath.Glob(disk.Programs + "/store/crictl-*/crictl")
	if len(found) == 0 {
		return "", errors.New("crictl has not been sent to this host")
	}
	return systemd.Run(ctx, found[0], append([]string{"--config=/dev/null", "--timeout=1m", "--runtime-endpoint=unix://" + containerdSocket}, args...)...)
}

// stopStaticPods does not wait for the kubelet, which gives a program half a minute in which it takes no connection.
func stopStaticPods(ctx context.Context, programs ...string) error {
	if err := setAside(manifestsOf(programs...)...); err != nil {
		return err
	}
	return health.Until(ctx, time.Minute, func(ctx context.Context) error {
		var running []string
		for _, program := range programs {
			listed, err := crictl(ctx, "ps", "--quiet", "--label=io.kubernetes.pod.namespace=kube-system",
				"--label=io.kubernetes.pod.name="+program+"-"+disk.NodeName())
			if err != nil {
				return err
			}
			running = append(running, strings.Fields(listed)...)
		}
		if len(running) == 0 {
			return nil
		}
		_, err := crictl(ctx, append([]string{"stop", "--timeout=1"}, running...)...)
		return errors.Join(err, fmt.Errorf("the static pods of %s do not end", strings.Join(programs, ", ")))
	})
}

// prepareEtcd writes the certificates and tools alone, with which kubeadm's member goes on running.
func prepareEtcd(ctx context.Context, files stage.Set) error {
	early := maps.Clone(files)
	maps.DeleteFunc(early, func(path string, file stage.File) bool { return file.Link == "" && !strings.HasPrefix(path, disk.PKI) })
	if _, err := stage.Try("etcd", nil, early); err != nil {
		return err
	}
	if err := stage.Apply(ctx, nil, early); err != nil {
		return err
	}
	if etcd.ClusterToken() == "" { // Otherwise a killed run has stopped that member already.
		if err := backup.Once(ctx, "adoption"); err != nil {
			return err
		}
	}
	return etcd.MayStop(ctx)
}

// inheritEtcd leaves the member's data and its id to kubewright's unit.
func inheritEtcd(ctx context.Context, r request) error {
	if err := r.Etcd.Inherit(); err != nil {
		return err
	}
	if etcdIsPod() {
		if err := stopStaticPods(ctx, "etcd"); err != nil {
			return err
		}
	}
	stopEtcd(ctx, time.Second) // Kubespray's unit has the same name.
	return nil
}

func etcdIsPod() bool {
	aside, _ := claimedUnder(manifestsOf("etcd")...)
	return len(aside) > 0 || disk.Exists(manifestsOf("etcd")[0])
}

// stopEtcd kills it after that time. It would wait for its clients' watches, and its log is on disk anyway.
func stopEtcd(ctx context.Context, grace time.Duration) {
	_ = systemd.Change(ctx, "systemctl", "stop", "--no-block", etcd.Unit)
	if health.Until(ctx, grace, func(ctx context.Context) error {
		if systemd.Show(ctx, etcd.Unit).PID != 0 {
			return errors.New("it still runs")
		}
		return nil
	}) != nil {
		_ = systemd.Change(ctx, "systemctl", "kill", "--signal=KILL", etcd.Unit)
	}
}

func mayLeaveEtcd(ctx context.Context) error {
	if etcd.ClusterToken() == "" { // The member is kubeadm's still, or again.
		return nil
	}
	return etcd.MayStop(ctx)
}

// leaveEtcd has the kubelet begin the static pod first. It asks the API server before that, and before each restart,
// which may wait for this very member. So the ports must be free in the moment between that and the pod's first start.
func leaveEtcd(ctx context.Context) error {
	if etcd.ClusterToken() == "" {
		return nil
	}
	grace := time.Second
	if manifest := manifestsOf("etcd")[0]; etcdIsPod() && !disk.Exists(manifest) {
		// The kubelet makes this folder just before the sandbox.
		logs := func() []string {
			found, _ := filepath.Glob("/var/log/pods/kube-system_etcd-" + disk.NodeName() + "_*")
			return found
		}
		for _, earlier := range logs() {
			_ = os.RemoveAll(earlier)
		}
		if err := disk.Release(manifest); err != nil {
			return err
		}
		for end := time.Now().Add(30 * time.Second); len(logs()) == 0 && time.Now().Before(end); {
			time.Sleep(5 * time.Millisecond)
		}
		grace = 0
	}
	stopEtcd(ctx, grace)
	return etcd.Disinherit()
}

func etcdWorks(ctx context.Context, a adoption) error {
	client, err := stagedClient("etcd", "etcd/ca", "etcd/server")
	if err != nil {
		return err
	}
	return client.Answers("https://" + a.Address + ":2379" + etcd.HealthPath)(ctx)
}

func stopControlPlane(ctx context.Context) error {
	if disk.Exists(renewal[0]) {
		if err := errors.Join(systemd.Change(ctx, "systemctl", "stop", renewalTimer), setAside(renewal...)); err != nil {
			return err
		}
	}
	return stopStaticPods(ctx, controlPlanePods...)
}

func controlPlaneWorks(ctx context.Context, a adoption) error {
	client, err := stagedClient("control-plane", "server-ca", "operator")
	if err = errors.Join(err, client.Answers(a.apiServer()+"/readyz")(ctx)); err == nil && disk.Exists(renewal[1]) {
		return systemd.Change(ctx, "systemctl", "start", renewalTimer)
	}
	return err
}

// endPods ends what a drain has left, since the next containerd may have another cgroup driver. The newest go first,
// while the pod network's own pods still run.
func endPods(ctx context.Context) error {
	if err := errors.Join(systemd.Change(ctx, "systemctl", "stop", kubelet), systemd.Change(ctx, "systemctl", "start", containerd)); err != nil {
		return err
	}
	listed, _ := crictl(ctx, "pods", "--quiet")
	for _, pod := range strings.Fields(listed) {
		if _, err := crictl(ctx, "rmp", "--force", pod); err != nil {
			fault.Log("%v", err)
		}
	}
	return nil
}

func stopKubelet(ctx context.Context, files stage.Set) error {
	// First, so that a hand-back starts this kubelet again wherever this run is killed.
	if _, err := stage.Try("node", nil, files); err != nil {
		return err
	}
	if err := endPods(ctx); err != nil || disk.Fact(kubeletAside) != "" {
		return err
	}
	keys, _ := filepath.Glob(filepath.Dir(clientCert) + "/*")
	if err := setAside(append(keys, kubeletFile, bootstrapFile)...); err != nil {
		return err
	}
	return disk.Write(filepath.Join(disk.State, kubeletAside), []byte("yes"), 0o600)
}

func leaveNode(ctx context.Context) error {
	// A containerd that does not start has no pods to end.
	_, _ = endPods(ctx), disable(ctx, "kubewright-podguard.service")
	if err := errors.Join(podnet.Remove(), removeCheckpoints(ctx, checkpoints)); err != nil || disk.Fact(kubeletAside) == "" {
		return err
	}
	if err := emptyFolder(filepath.Dir(clientCert)); err != nil {
		return err
	}
	return os.Remove(filepath.Join(disk.State, kubeletAside))
}

func kubeletWorks(ctx context.Context, _ adoption) error { return checks[kubelet](ctx) }
