package activate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/health"
	"kubewright.invalid/agent/internal/kube"
	"kubewright.invalid/agent/internal/stage"
	"kubewright.invalid/agent/internal/systemd"
)

const (
	kubeletFolder  = "/var/lib/kubelet"
	kubeletConfig  = kubeletFolder + "/config.yaml"
	nodeChangeFile = "node-change.json"
	// reminder stands in the Ready condition until the kubelet writes its own message again.
	reminder = "kubewright awaits the kubelet's next report"
	// firstReport is how long a kubelet gets to report by itself.
	firstReport = 3 * time.Second
)

// checkpoints are the files with which a kubelet refuses to start under another policy.
var checkpoints = []string{"cpu_manager_state", "memory_manager_state"}

// nodeChange is what only the operator's side knows of a node's activation.
type nodeChange struct {
	// WasReady is the Node's state before the change.
	WasReady bool `json:"was_ready"`
	// Checkpoints are removed before the kubelet starts.
	Checkpoints []string
}

// beginNode adds what an unfinished activation was told. That may have left the Node NotReady, or a new checkpoint.
func beginNode(r *request, first bool) error {
	for _, name := range r.Checkpoints {
		if !slices.Contains(checkpoints, name) {
			return fmt.Errorf("%q is no checkpoint of the kubelet, so nothing was changed", name)
		}
	}
	if first {
		// They are a failed join's, or another installation's.
		r.Checkpoints = slices.DeleteFunc(slices.Clone(checkpoints), func(name string) bool { return !disk.Exists(filepath.Join(kubeletFolder, name)) })
		return nil
	}
	var earlier nodeChange
	if err := disk.Load(nodeChangeFile, &earlier); err != nil {
		return err
	}
	r.WasReady = r.WasReady || earlier.WasReady
	r.Checkpoints = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Checkpoints, earlier.Checkpoints))))
	return nil
}

// gateNode refuses nothing. It keeps what the next activation must know if this one is killed.
func gateNode(_ context.Context, r request, _ []string) error {
	return disk.Save(nodeChangeFile, r.nodeChange)
}

func endNode() error { return os.RemoveAll(filepath.Join(disk.State, nodeChangeFile)) }

// removeCheckpoints stops the kubelet first, which would write them again.
func removeCheckpoints(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	if err := errors.Join(stage.FlagRestart(kubelet), systemd.Change(ctx, "systemctl", "stop", kubelet)); err != nil {
		return err
	}
	for _, name := range names {
		if err := os.RemoveAll(filepath.Join(kubeletFolder, name)); err != nil {
			return err
		}
	}
	return nil
}

// nodeCheck asks more of the two units that a Node's Ready speaks for.
func nodeCheck(r request, unit string) health.Check {
	if !r.WasReady || unit != kubelet && unit != containerd {
		return checkOf(unit)
	}
	client := kube.New(kube.Config{Server: localAPI, CAFile: asKubelet.CA, CertFile: clientCert, KeyFile: clientCert})
	return func(ctx context.Context) error {
		if err := checkOf(unit)(ctx); err != nil {
			return err
		}
		return readySince(ctx, client, systemd.Show(ctx, unit).Started)
	}
}

// readySince compares two times of one clock, since the kubelet dates its own reports.
func readySince(ctx context.Context, client *kube.Client, started time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, 4*time.Second)
	defer cancel()
	path := "/api/v1/nodes/" + disk.NodeName()
	status, answer, err := client.Do(ctx, http.MethodGet, path, "", nil)
	if err != nil {
		return err
	} else if status != http.StatusOK {
		return kube.Refusal(status, answer)
	}
	var node struct {
		Status struct {
			Conditions []struct {
				Type, Status, Message string
				LastHeartbeatTime     time.Time
			}
		}
	}
	if err := json.Unmarshal(answer, &node); err != nil {
		return err
	}
	for _, condition := range node.Status.Conditions {
		switch {
		case condition.Type != "Ready":
		case condition.Status != "True":
			return errors.New("the Node is not Ready: " + condition.Message)
		case !condition.LastHeartbeatTime.Before(started.Truncate(time.Second)):
			return nil
		case condition.Message != reminder && time.Since(started) > firstReport:
			// A kubelet reports an unchanged status only every five minutes, and some releases not even at their start.
			patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "message": %q}]}}`, reminder)
			_, _, _ = client.Do(ctx, http.MethodPatch, path+"/status", "application/strategic-merge-patch+json", patch)
		}
	}
	return errors.New("the Node has not reported Ready since it started")
}

// AwaitReady sees the node's units stay up after a boot, and its kubelet report Ready.
func AwaitReady(ctx context.Context, _ []string) error {
	files, err := stage.Active("node")
	if err != nil {
		return err
	}
	return groups["node"].stayUp(ctx, request{nodeChange: nodeChange{WasReady: true}}, files, systemd.Booted(ctx), nil)
}
