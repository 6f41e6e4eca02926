package etcd

import (
	"os"
	"path/filepath"
	"testing"

	"kubewright.invalid/agent/internal/disk"
)

func TestAStateFromBeforeARestoreBootstrapsNothing(t *testing.T) {
	defer func(before string) { disk.State = before }(disk.State)
	disk.State = t.TempDir()
	for _, each := range []struct {
		what, started, snapshot string
		refused                 bool
	}{
		{"a first start", "", "", false},
		{"a restart", "token", "", false},
		{"a restore", "earlier", "hash", false},
		{"an old state", "later", "", true},
	} {
		for name, text := range map[string]string{"name": "a", "mark": "m", clusterTokenFile: each.started} {
			if err := os.WriteFile(filepath.Join(disk.State, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		m := Membership{InitialMembers: map[string]InitialMember{"a": {DiskID: "m"}}, ClusterToken: "token", Snapshot: each.snapshot}
		if m.predatesRestore() != each.refused {
			t.Errorf("%s: want refused to be %v", each.what, each.refused)
		}
	}
}
