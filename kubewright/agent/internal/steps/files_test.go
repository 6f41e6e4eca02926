package steps

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"slices"
	"testing"

	"kubewright.invalid/agent/internal/activate"
	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/etcd"
	"kubewright.invalid/agent/internal/stage"
)

const admission = "/etc/admission.yaml"

func readBy(unit, owner, content string) stage.File {
	return stage.File{Lines: []string{content}, Mode: "0644", Units: []string{unit}, Owner: owner}
}

// roll stages a controller's files and then its keys, and activates both groups. It returns the units that restarted.
func (n *node) roll(kind string, ofEtcd, ofControlPlane stage.Set, hostSettings object) (restarted []string, err error) {
	parts := map[string]map[string]stage.Set{"files": {"etcd": service(etcd.Unit, "1"), "control-plane": service(apiServer, "1")},
		"keys": {"etcd": {}, "control-plane": {}}}
	maps.Copy(parts[kind]["etcd"], ofEtcd)
	maps.Copy(parts[kind]["control-plane"], ofControlPlane)
	settings := object{"access": object{"user": "admin"}}
	maps.Copy(settings, hostSettings)
	for _, each := range []string{"files", "keys"} {
		groups := object{"etcd": object{"files": parts[each]["etcd"]}, "control-plane": object{"files": parts[each]["control-plane"]}}
		n.check(n.stage(each, object{"groups": groups, "host": settings}))
	}
	for _, group := range []string{"etcd", "control-plane"} {
		digests := object{"files": n.digest(object{"files": parts["files"][group]}), "keys": n.digest(object{"files": parts["keys"][group]})}
		_, err = n.step(activate.Main, object{"group": group, "digests": digests, "etcd_servers": []string{etcd.Local},
			"etcd": object{"members": bootstrapped().Members, "cluster_token": "token",
				"initial_members": object{"a": object{"address": addresses["a"], "disk_id": "disk-a"}}}})
		for _, unit := range []string{etcd.Unit, apiServer} {
			if slices.Contains(n.calls, "systemctl restart "+unit) {
				restarted = append(restarted, unit)
			}
		}
		if err != nil {
			break
		}
	}
	return restarted, err
}

func TestAFileThatMovesToItsReadersGroupRestartsNothingUntilItChanges(t *testing.T) {
	for _, kind := range []string{"files", "keys"} {
		t.Run(kind, func(t *testing.T) {
			confined(t, func(n *node) {
				n.cluster("a b c")
				restarts := func(ofEtcd, ofControlPlane stage.File, want ...string) {
					n.Helper()
					sets := []stage.Set{{admission: ofEtcd}, {admission: ofControlPlane}}
					for _, set := range sets {
						maps.DeleteFunc(set, func(_ string, file stage.File) bool { return file.Mode == "" })
					}
					if got, err := n.roll(kind, sets[0], sets[1], nil); err != nil || !slices.Equal(got, want) {
						n.Fatalf("it restarted %q (%v), want %q", got, err, want)
					}
				}
				none := stage.File{}
				restarts(lines("1"), none, etcd.Unit, apiServer)
				restarts(none, readBy(apiServer, "", "1"))
				n.holds(map[string]string{admission: "1"})
				restarts(none, readBy(apiServer, "", "2"), apiServer)
				restarts(lines("2"), none)
				// Both read it.
				restarts(readBy(etcd.Unit, "", "2"), readBy(apiServer, "etcd", "2"))
				restarts(readBy(etcd.Unit, "", "3"), readBy(apiServer, "etcd", "3"), etcd.Unit, apiServer)

				n.instead["systemctl restart"] = func(args []string) (string, error) {
					if read(admission) == "bad" {
						return fails(args)
					}
					return "", nil
				}
				_, err := n.roll(kind, nil, stage.Set{admission: readBy(apiServer, "", "bad")}, nil)
				n.rolledBack(err, "unit-not-running")
				n.holds(map[string]string{admission: "3"})
				restarts(none, none, apiServer)
				restarts(readBy(etcd.Unit, "", "new"), readBy(apiServer, "etcd", "new"), etcd.Unit, apiServer)
			})
		})
	}
}

func TestBeforeJoinFindsTheFilesOfLaterGroups(t *testing.T) {
	confined(t, func(n *node) {
		found := ""
		n.instead["before-join"] = func([]string) (string, error) { found = read(admission); return "", nil }
		_, err := n.roll("files", stage.Set{disk.Bin + "/before-join": {Link: standIn}}, stage.Set{admission: readBy(apiServer, "", "1")},
			object{"early": object{"control-plane": []string{admission}}})
		if err != nil || found != "1" {
			n.Errorf("it found %q (%v)", found, err)
		}
	})
}

func TestAPoolsDropInIsNotSwitchedOffLikeAnotherInstallations(t *testing.T) {
	confined(t, func(n *node) {
		own, other := stage.UnitFolder+"/"+apiServer+".d/own.conf", stage.UnitFolder+"/"+apiServer+".d/other.conf"
		n.write(map[string]string{other: "ExecStart=/other"})
		_, err := n.roll("files", nil, stage.Set{own: readBy(apiServer, "", "ExecStartPre=/own")}, nil)
		n.check(err)
		n.holds(map[string]string{own: "ExecStartPre=/own"})
		if target, _ := os.Readlink(other); target != os.DevNull {
			n.Error("the other one stays")
		}
	})
}

func TestSetuidSetgidAndStickyBitsAreWrittenComparedAndPutBack(t *testing.T) {
	confined(t, func(n *node) {
		const path, theirs = "/usr/local/bin/tool", 0o750 | fs.ModeSetuid | fs.ModeSetgid
		has := func(want fs.FileMode) {
			n.Helper()
			if info, err := os.Stat(path); err != nil || info.Mode() != want {
				n.Errorf("its mode is %v (%v), want %v", info.Mode(), err, want)
			}
		}
		n.check(disk.Write(path, []byte("theirs"), theirs))
		for mode, want := range map[string]fs.FileMode{"2755": fs.ModeSetgid, "4755": fs.ModeSetuid, "1755": fs.ModeSticky} {
			files := stage.Set{path: {Lines: []string{"ours"}, Mode: mode}}
			n.check(n.do(func(ctx context.Context) error { return stage.Apply(ctx, nil, files) }))
			has(0o755 | want)
			whole := files.Drifted()
			if n.check(os.Chmod(path, 0o755)); whole != nil || files.Drifted() == nil {
				n.Errorf("%s is compared without its first digit", mode)
			}
		}
		n.check(disk.ReleaseAll())
		has(theirs)
	})
}
