package etcd

import (
	"context"
	"errors"
	"os"
	"strings"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/systemd"
)

const restoredFact = "etcd-restored"

// ClusterToken is the one that this member runs under, which each restore changes. It is empty until it has started.
func ClusterToken() string { return disk.Fact(clusterTokenFile) }

func snapshotFile() string { return disk.State + "/restore.db" }

// restore fills the data folder from the snapshot, once for each bootstrap. What was there is set aside.
func (m Membership) restore(ctx context.Context, cluster []string) error {
	if disk.Fact(restoredFact) == m.ClusterToken {
		return nil
	}
	if disk.Hash(snapshotFile()) != m.Snapshot {
		return &fault.Fault{Code: "snapshot-missing", Seen: "the snapshot to restore is not on this node", Fix: "run `kubewright restore` again"}
	}
	draft := DataDir + "/restoring"
	_ = systemd.Change(ctx, "systemctl", "stop", Unit)
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	// Revisions jump ahead, so that every client that saw later ones lists anew.
	if err := systemd.Change(ctx, disk.Bin+"/etcdutl", "snapshot", "restore", snapshotFile(), "--data-dir="+draft, "--name="+disk.NodeName(),
		"--initial-cluster="+strings.Join(cluster, ","), "--initial-cluster-token="+m.ClusterToken, "--initial-advertise-peer-urls="+peerURL(m.address()),
		"--bump-revision="+m.RevisionBump, "--mark-compacted"); err != nil {
		return err
	}
	if err := setDataAside(); err != nil {
		return err
	}
	if err := os.Rename(draft+"/member", DataDir+"/member"); err != nil {
		return err
	}
	if err := disk.Write(disk.State+"/"+restoredFact, []byte(m.ClusterToken), 0o600); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(draft), os.Remove(snapshotFile()))
}

// SecretKeys counts the stored Secrets by the name of the key that encrypts them.
func SecretKeys(ctx context.Context) (map[string]int, error) {
	var answer struct{ Kvs []struct{ Value []byte } }
	if err := ctlJSON(ctx, []string{Local}, &answer, "get", "--prefix", "/registry/secrets/", "--command-timeout=5m"); err != nil {
		return nil, errors.New("etcd did not list the Secrets")
	}
	counts := map[string]int{}
	for _, entry := range answer.Kvs {
		name := "none"
		if rest, encrypted := strings.CutPrefix(string(entry.Value), "k8s:enc:secretbox:v1:"); encrypted {
			name, _, _ = strings.Cut(rest, ":")
		}
		counts[name]++
	}
	return counts, nil
}
