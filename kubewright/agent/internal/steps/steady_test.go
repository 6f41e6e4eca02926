package steps

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"kubewright.invalid/agent/internal/activate"
	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/etcd"
	"kubewright.invalid/agent/internal/health"
	"kubewright.invalid/agent/internal/stage"
)

const (
	cpuState, memoryState = "/var/lib/kubelet/cpu_manager_state", "/var/lib/kubelet/memory_manager_state"
	scheduler             = "kube-scheduler.service"
	wentBack              = "the node is back on its last good configuration"
)

// process is a unit as systemd runs it. With a setting that ends in "flaky", it ends after it has been seen healthy.
type process struct {
	setting          string
	started          time.Time
	run, restarts    int
	looks, willEndAt int
}

// machine adds systemd's record of its units, a kubelet and its Node.
type machine struct {
	*node
	processes map[string]*process
	booted    time.Time
	// journal holds the times of systemd's own restarts.
	journal []time.Time
	// ready is the Node's condition. A kubelet with the setting "quiet" reports only a status that differs.
	ready struct {
		Type, Status, Message string
		LastHeartbeatTime     time.Time
	}
}

func stamp(at time.Time) int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return (now.Nano() - int64(time.Since(at))) / 1000
}

func newMachine(n *node) *machine {
	health.Settling = 100 * time.Millisecond
	m := &machine{node: n, processes: map[string]*process{}, booted: time.Now().Add(-time.Minute)}
	n.cluster("a b c")
	n.instead["systemctl"] = m.systemctl
	n.instead["journalctl"] = m.journalctl
	pair := read(disk.PKI+"/operator.crt") + read(disk.PKI+"/operator.key")
	n.write(map[string]string{"/var/lib/kubelet/pki/kubelet-client-current.pem": pair, "/var/lib/kubelet/pki/kubelet-server-current.pem": pair,
		"/etc/kubernetes/kubelet.conf": "x", "/run/containerd/x": "x"})
	certificate, err := tls.X509KeyPair([]byte(pair), []byte(pair))
	n.check(err)
	for _, port := range []string{":6444", ":10259"} {
		listener, err := tls.Listen("tcp4", port, &tls.Config{Certificates: []tls.Certificate{certificate}})
		n.check(err)
		go http.Serve(listener, m)
	}
	for kind, address := range map[string]string{"tcp4": ":10248", "unix": "/run/containerd/containerd.sock"} {
		listener, err := net.Listen(kind, address)
		n.check(err)
		go http.Serve(listener, m)
	}
	return m
}

func (m *machine) systemctl(args []string) (string, error) {
	unit := args[len(args)-1]
	p := m.processes[unit]
	switch {
	case strings.Contains(unit, "UserspaceTimestamp"):
		return fmt.Sprint(stamp(m.booted)), nil
	case args[1] == "stop":
		delete(m.processes, unit)
	case args[1] == "restart", args[1] == "start" && p == nil:
		m.launch(unit, 0)
	case args[1] == "show" && p != nil:
		// The first look finds it started, the second healthy, and the third comes after the wait.
		if p.looks++; p.looks == p.willEndAt {
			p = m.launch(unit, p.restarts+1)
		}
		return fmt.Sprintf("ActiveState=active\nNRestarts=%d\nInvocationID=%d\nExecMainStartTimestampMonotonic=%d", p.restarts, p.run, stamp(p.started)), nil
	}
	return m.play(args)
}

func (m *machine) launch(unit string, restarts int) *process {
	p := &process{setting: read(configOf(unit)), started: time.Now(), run: int(time.Now().UnixNano()), restarts: restarts}
	m.processes[unit] = p
	if unit == kubelet {
		if earlier := read(cpuState); earlier != "" && earlier != p.policy() {
			p.setting = "flaky"
		} else {
			m.write(map[string]string{cpuState: p.policy()})
		}
		if p.setting != "quiet" {
			m.report()
		}
	}
	if strings.HasSuffix(p.setting, "flaky") {
		p.willEndAt = 3
		if unit == kubelet {
			p.willEndAt = 4 // Its check looks too.
		}
		if restarts > 0 {
			p.looks = 1
		}
	}
	return p
}

func (p *process) policy() string {
	if strings.HasPrefix(p.setting, "static") {
		return "static"
	}
	return "none"
}

func (m *machine) report() {
	m.ready.Type, m.ready.Status, m.ready.Message, m.ready.LastHeartbeatTime = "Ready", "True", "ready", time.Now().Truncate(time.Second)
	if m.processes[kubelet].setting == "unready" {
		m.ready.Status, m.ready.Message = "False", "no runtime"
	}
}

func (m *machine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.Lock()
	defer m.Unlock()
	if r.Method == http.MethodPatch && r.URL.Path == "/api/v1/nodes/a/status" {
		m.calls = append(m.calls, "remind")
		m.report()
	}
	if r.URL.Path == "/api/v1/nodes/a" {
		_ = json.NewEncoder(w).Encode(object{"status": object{"conditions": []any{m.ready}}})
		if m.impatient && m.ready.Status == "False" && m.asked["node"] {
			m.giveUp()
		}
		m.asked["node"] = true
	}
	_, _ = io.Copy(io.Discard, r.Body)
}

func (m *machine) journalctl(args []string) (string, error) {
	var since int64
	var lines []string
	_, _ = fmt.Sscanf(flagOf(args, "--since"), "@%d", &since)
	for _, at := range m.journal {
		if id := flagOf(args, "MESSAGE_ID"); id != "" && at.Unix() >= since {
			lines = append(lines, `{"MESSAGE_ID": "`+id+`"}`)
		}
	}
	return strings.Join(lines, "\n"), nil
}

// join activates a kubelet with that setting.
func (m *machine) join(setting string, told object) error {
	files := service(kubelet, setting)
	maps.Copy(files, service("containerd.service", "1"))
	maps.Copy(files, service("kubewright-balancer.service", "1"))
	files[disk.PKI+"/ca.crt"], files["/etc/kubewright/api-servers"] = lines(read(disk.PKI+"/operator.crt")), lines("127.0.0.1:6443")
	part := object{"files": files}
	payload, err := inJSON(object{"groups": object{"node": part}})
	m.check(err, stage.Keep("files", []byte(payload)))
	request := object{"group": "node", "digests": object{"files": m.digest(part)}}
	maps.Copy(request, told)
	_, err = m.step(activate.Main, request)
	return err
}

func (n *node) rolledBack(err error, code string) {
	n.Helper()
	if n.refused(err, code); !strings.HasSuffix(err.Error(), wentBack) {
		n.Fatal(err)
	}
}

func (n *node) faults() (codes []string) {
	n.Helper()
	answer, err := n.step(activate.Inspect, nil)
	var seen struct{ Faults []struct{ Code string } }
	n.check(err, json.Unmarshal([]byte(strings.TrimPrefix(answer, "kubewright: ")), &seen))
	for _, each := range seen.Faults {
		codes = append(codes, each.Code)
	}
	return codes
}

func (n *node) finds(want ...string) {
	n.Helper()
	if got := n.faults(); !slices.Equal(got, want) {
		n.Errorf("inspect finds %q, want %q", got, want)
	}
}

func TestAUnitThatAnswersAndThenEndsIsRolledBack(t *testing.T) {
	confined(t, func(n *node) {
		m := newMachine(n)
		for unit, turn := range map[string]func(string) error{
			etcd.Unit: func(setting string) error { return n.activate("etcd", service(etcd.Unit, setting)) },
			apiServer: func(setting string) error { return n.activate("control-plane", service(apiServer, setting)) },
			kubelet:   func(setting string) error { return m.join(setting, object{"was_ready": true}) },
		} {
			n.Log(unit)
			n.check(turn("good"), turn("better"))
			n.rolledBack(turn("flaky"), "unit-not-running")
			n.holds(map[string]string{configOf(unit): "better"})
		}
	})
}

func TestAFirstActivationDoesNotWaitButARepairAndARollbackDo(t *testing.T) {
	confined(t, func(n *node) {
		m := newMachine(n)
		health.Settling = time.Hour
		n.check(n.activate("control-plane", service(apiServer, "flaky")))
		// Nor does one that finds its units running.
		n.check(n.activate("control-plane", service(apiServer, "flaky")))

		health.Settling = 100 * time.Millisecond
		m.launch(apiServer, 1).looks = 0
		n.refused(n.activate("control-plane", service(apiServer, "flaky")), "unit-not-running")
		if err := n.activate("control-plane", service(apiServer, "also flaky")); err == nil || !strings.Contains(err.Error(), "does not work either") {
			n.Errorf("the rollback is told as: %v", err)
		}
	})
}

func TestAUnitThatDidNotChangeMayEndOnce(t *testing.T) {
	confined(t, func(n *node) {
		m := newMachine(n)
		turn := func(setting string) error {
			files := service(apiServer, setting)
			maps.Copy(files, service(scheduler, "1"))
			return n.activate("control-plane", files)
		}
		n.check(turn("1"))
		m.launch(scheduler, 1).willEndAt = 3
		n.check(turn("2"))
		if m.processes[scheduler].restarts != 2 {
			n.Error("it did not end")
		}
	})
}

func TestANodeThatWasReadyMustReportReadyAgain(t *testing.T) {
	confined(t, func(n *node) {
		m, ready := newMachine(n), object{"was_ready": true}
		n.check(m.join("good", nil))
		m.ready.LastHeartbeatTime = time.Now().Add(-time.Minute)
		n.check(m.join("quiet", ready))
		if !slices.Contains(n.calls, "remind") {
			n.Error("it took the Ready from before the change")
		}
		n.check(m.join("good", ready))
		n.impatient = true
		n.rolledBack(m.join("unready", ready), "unit-unhealthy")
		// As where the pod network is still to come.
		n.check(m.join("unready", nil))
	})
}

func TestAReadyFromBeforeTheBootDoesNotCount(t *testing.T) {
	confined(t, func(n *node) {
		m := newMachine(n)
		n.check(m.join("quiet", nil))
		m.report()
		m.ready.LastHeartbeatTime, m.processes[kubelet].started = time.Now().Add(-2*time.Minute), time.Now().Add(-10*time.Second)
		if _, err := n.step(activate.AwaitReady, nil); err != nil || !slices.Contains(n.calls, "remind") {
			n.Errorf("%v, after %q", err, n.calls)
		}
	})
}

func TestCheckpointsGoWhileTheKubeletIsStoppedAndAgainInARollback(t *testing.T) {
	confined(t, func(n *node) {
		m, cpu := newMachine(n), object{"was_ready": true, "checkpoints": []string{"cpu_manager_state"}}
		n.write(map[string]string{cpuState: "another installation's"})
		n.check(m.join("none", nil))
		n.write(map[string]string{memoryState: "kept"})
		n.rolledBack(m.join("static", object{"was_ready": true}), "unit-not-running")
		n.rolledBack(m.join("static but flaky", cpu), "unit-not-running")
		n.holds(map[string]string{cpuState: "none"})
		n.check(m.join("static", cpu))
		if stop := slices.Index(n.calls, "systemctl stop "+kubelet); stop < 0 || n.calls[stop+1] != "systemctl restart "+kubelet {
			n.Errorf("it ran %q", n.calls)
		}
		n.holds(map[string]string{cpuState: "static", memoryState: "kept"})
		n.check(m.join("static", nil))
		if slices.Contains(n.calls, "systemctl stop "+kubelet) {
			n.Error("it still owes a removal")
		}

		for _, name := range []string{"config.yaml", "../kubelet/cpu_manager_state", ""} {
			n.refused(m.join("none", object{"checkpoints": []string{name}}), "step-failed")
			n.changed()
		}
	})
}

func TestTheNextActivationRemovesTheCheckpointThatAKilledOneLeft(t *testing.T) {
	confined(t, func(n *node) {
		m := newMachine(n)
		n.check(m.join("none", nil))
		// The disk is put back to what it was when the new kubelet had just started.
		n.instead["systemctl"] = func(args []string) (string, error) {
			if args[1] == "restart" && args[2] == kubelet {
				n.check(os.CopyFS("/killed", os.DirFS(disk.State)))
			}
			return m.systemctl(args)
		}
		n.check(m.join("static", object{"checkpoints": []string{"cpu_manager_state"}}))
		n.instead["systemctl"] = m.systemctl
		n.check(os.RemoveAll(disk.State), os.Rename("/killed", disk.State))
		n.check(m.join("none", object{"was_ready": true}))
		n.holds(map[string]string{cpuState: "none"})
	})
}

func TestInspectNamesRestartsButNotThoseOfABootOrOfAnActivation(t *testing.T) {
	confined(t, func(n *node) {
		m, ago := newMachine(n), func(seconds time.Duration) time.Time { return time.Now().Add(-seconds * time.Second) }
		activated := func(at time.Time) { n.check(os.Chtimes(disk.State+"/active/control-plane.json", at, at)) }
		n.check(n.activate("control-plane", service(apiServer, "1")))
		m.journal, m.processes[apiServer].restarts = []time.Time{ago(30), ago(20), ago(10)}, 3
		n.finds()
		activated(ago(40))
		n.finds("unit-restarting")
		activated(ago(25))
		n.finds()
		activated(ago(70))
		n.finds()
		// Even so soon after a boot, one that does not stay up is named.
		m.launch(apiServer, 4).willEndAt = 2
		n.finds("unit-restarting")
	})
}
