package steps

import (
	"context"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"kubewright.invalid/agent/internal/activate"
	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/etcd"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/stage"
)

const containerd, kubelet = "containerd.service", "kubelet.service"

// installed makes the groups active on a host with this survey.
func (n *node) installed(survey string, groups ...string) {
	for _, group := range groups {
		files := stage.Set{}
		for _, unit := range map[string][]string{"etcd": {etcd.Unit}, "node": {containerd, kubelet}}[group] {
			maps.Copy(files, service(unit, "ours"))
		}
		n.check(n.do(func(ctx context.Context) error { return stage.Apply(ctx, nil, files) }), stage.SetActive(group, files))
	}
	n.write(map[string]string{disk.State + "/found": survey, fault.LogFile: "log"})
	n.check(os.MkdirAll("/run/containerd", 0o700))
	socket, err := net.Listen("unix", "/run/containerd/containerd.sock")
	n.check(err)
	n.Cleanup(func() { socket.Close() })
}

func (n *node) uninstall() error {
	_, err := n.step(activate.Uninstall, nil)
	return err
}

func TestUninstallHandsAControllerBackAsItWas(t *testing.T) {
	confined(t, func(n *node) {
		const keys, dropIn = "/home/admin/.ssh/authorized_keys", stage.UnitFolder + "/kubelet.service.d/10-kubeadm.conf"
		theirs := map[string]string{stage.UnitFolder + "/" + containerd: "their unit", dropIn: "ExecStart=theirs", "/var/lib/kubelet/theirs": "theirs",
			etcd.DataDir + "/lost+found/1": "theirs", keys: "ssh-ed25519 theirs\n"}
		n.write(theirs)
		n.installed("missing /etc/kubernetes\nempty /var/lib/etcd\nempty /var/lib/containerd\nenabled containerd.service\nactive containerd.service", "etcd", "node")
		if target, _ := os.Readlink(dropIn); target != os.DevNull {
			n.Error("another installation's drop-in was in force")
		}
		n.check(stage.Keep("files", []byte(`{"host": {"access": {"user": "admin"}}}`)))
		n.write(map[string]string{wal: "data", "/var/lib/containerd/image": "ours", "/var/lib/kubelet/pki/key": "ours", keys: theirs[keys] + "ssh-ed25519 ours # kubewright\n"})
		n.check(n.uninstall())
		n.holds(theirs)
		n.holds(map[string]string{"/etc/kubernetes": "", "/etc/kubewright": "", etcd.DataDir + "/member": "", "/var/lib/containerd/image": "", "/var/lib/kubelet/pki": "",
			stage.UnitFolder + "/" + kubelet: "", disk.Programs: "", disk.State: "", fault.LogFile: ""})
		if !disk.Exists("/var/lib/containerd") {
			n.Error("a folder that was there is gone")
		}
		n.calls = slices.DeleteFunc(n.calls, func(call string) bool { return !strings.HasPrefix(call, "systemctl") })
		n.changed("systemctl disable --now kubelet.service etcd.service", "systemctl restart containerd.service", "systemctl disable --now containerd.service",
			"systemctl daemon-reload", "systemctl enable containerd.service", "systemctl start containerd.service")
	})
}

func TestUninstallLeavesAnEtcdThatCameToAWorkerSince(t *testing.T) {
	confined(t, func(n *node) {
		n.installed("missing /var/lib/etcd\nmissing /var/lib/kubelet", "node")
		n.write(map[string]string{wal: "theirs", "/var/lib/kubelet/state": "ours"})
		n.check(n.uninstall())
		n.holds(map[string]string{wal: "theirs", "/var/lib/kubelet": ""})
	})
}

func TestUninstallLeavesTheHostsOwnContainerdIfOursWasOnlyStaged(t *testing.T) {
	confined(t, func(n *node) {
		n.installed("missing /var/lib/etcd\nmissing /var/lib/containerd", "etcd")
		payload, err := inJSON(map[string]any{"groups": map[string]any{"node": map[string]any{"files": service(containerd, "ours")}}})
		n.check(err, stage.Keep("files", []byte(payload)))
		theirs := map[string]string{stage.UnitFolder + "/" + containerd: "their unit", "/var/lib/containerd/image": "theirs", "/var/lib/kubelet/pki/key": "theirs"}
		n.write(theirs)
		n.write(map[string]string{wal: "data"})
		n.check(n.uninstall())
		n.holds(theirs)
		n.holds(map[string]string{etcd.DataDir: ""})
		if calls := strings.Join(n.calls, "\n"); strings.Contains(calls, containerd) || strings.Contains(calls, "ctr ") {
			n.Errorf("it ran:\n%s", calls)
		}
	})
}

func TestUninstallNeverReachesIntoAPodsVolume(t *testing.T) {
	confined(t, func(n *node) {
		n.installed("missing /var/lib/kubelet", "node")
		// The mount table has the real path, and escapes its space.
		const volume = "/data/kubelet/pods/1/a volume"
		n.write(map[string]string{"/share/file": "theirs"})
		n.check(os.MkdirAll(volume, 0o700), os.Symlink("/data/kubelet", "/var/lib/kubelet"), os.Symlink("/share", "/data/kubelet/pods/1/link"))
		n.check(unix.Mount("/share", volume, "", unix.MS_BIND, ""))
		n.check(n.uninstall())
		n.holds(map[string]string{"/share/file": "theirs", "/data/kubelet/pods": ""})
	})
}

func TestAnUninstallThatFailsIsFinishedByTheNext(t *testing.T) {
	confined(t, func(n *node) {
		n.installed("missing /var/lib/etcd\nmissing /var/lib/kubelet", "etcd", "node")
		n.write(map[string]string{wal: "data", "/var/lib/kubelet/state": "ours"})
		// The first leaves etcd running. The second comes when the unit files, which tell the node's role, have gone.
		for _, call := range []string{"systemctl disable --now kubelet", "systemctl daemon-reload"} {
			n.instead[call] = fails
			n.refused(n.uninstall(), "step-failed")
			n.holds(map[string]string{wal: "data", disk.State + "/mark": "disk-a"})
			clear(n.instead)
		}
		n.check(n.uninstall())
		n.holds(map[string]string{etcd.DataDir: "", "/var/lib/kubelet": "", disk.State: ""})
	})
}

func TestUninstallEndsOnlyTheShimsOfItsOwnContainerd(t *testing.T) {
	confined(t, func(n *node) {
		n.installed("", "node")
		shims := map[*exec.Cmd]syscall.Signal{}
		for path, end := range map[string]syscall.Signal{disk.Programs + "/store/containerd-2/shim": syscall.SIGKILL, "/usr/bin/containerd-shim": syscall.SIGTERM} {
			n.check(os.MkdirAll(filepath.Dir(path), 0o755), os.Link(standIn, path))
			shim := exec.Command(path)
			shim.Env = []string{idleVariable + "=1"}
			_, err := shim.StdinPipe()
			n.check(err, shim.Start())
			shims[shim] = end
		}
		n.check(n.uninstall())
		for shim, want := range shims {
			_ = shim.Process.Signal(syscall.SIGTERM)
			if err := shim.Wait(); shim.ProcessState.Sys().(syscall.WaitStatus).Signal() != want {
				n.Errorf("%s: %v, want it %v", shim.Path, err, want)
			}
		}
	})
}
