package steps

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/etcd"
)

const (
	startEtcd  = "systemctl start etcd.service"
	stopEtcd   = "systemctl stop etcd.service"
	addLearner = "etcdctl member add a --learner --peer-urls=https://127.0.0.11:2380"
	promote    = "etcdctl member promote ff"
	allThree   = "a=https://127.0.0.11:2380,b=https://127.0.0.12:2380,c=https://127.0.0.13:2380"
	restoreIt  = "etcdutl snapshot restore /var/lib/kubewright/restore.db --data-dir=/var/lib/etcd/restoring --name=a --initial-cluster=" + allThree +
		" --initial-cluster-token=token --initial-advertise-peer-urls=https://127.0.0.11:2380 --bump-revision=1000 --mark-compacted"
)

var started, snapshot = disk.State + "/etcd-started", disk.State + "/restore.db"

// bootstrapped is a cluster whose initial members are a, b and c, on their first disks.
func bootstrapped() etcd.Membership {
	m := etcd.Membership{ClusterToken: "token", Members: map[string]string{}, InitialMembers: map[string]etcd.InitialMember{}}
	for _, name := range []string{"a", "b", "c"} {
		m.Members[name] = addresses[name]
		m.InitialMembers[name] = etcd.InitialMember{Address: addresses[name], DiskID: "disk-" + name}
	}
	return m
}

// replaced gives the node another disk than the initial member's.
func (n *node) replaced() { n.write(map[string]string{disk.State + "/mark": "another"}) }

func (n *node) setAside(want ...string) {
	n.Helper()
	paths, _ := filepath.Glob(etcd.DataDir + "/former-member-*/wal/0")
	var got []string
	for _, path := range paths {
		got = append(got, read(path))
	}
	if !slices.Equal(got, want) {
		n.Errorf("set aside: %q, want %q", got, want)
	}
}

func TestAnInitialMemberBootstrapsOnceAndThenResumes(t *testing.T) {
	confined(t, func(n *node) {
		n.down = []string{"a", "b", "c"}
		n.check(n.do(bootstrapped().Start))
		if want := "ETCD_INITIAL_CLUSTER_STATE=new\nETCD_INITIAL_CLUSTER=" + allThree + "\nETCD_INITIAL_CLUSTER_TOKEN=token"; n.startedWith != want {
			n.Errorf("it started with %q", n.startedWith)
		}
		n.down = nil
		n.check(n.do(bootstrapped().Start))
		n.changed(startEtcd)
		if !strings.Contains(n.startedWith, "STATE=existing") {
			n.Errorf("it could bootstrap again: %q", n.startedWith)
		}
	})
}

func TestAnInitialMemberThatLostItsDataBootstrapsNoSecondCluster(t *testing.T) {
	confined(t, func(n *node) {
		n.write(map[string]string{started: "token"})
		n.down, n.impatient = []string{"b", "c"}, true
		n.refused(n.do(bootstrapped().Start), "etcd-unreachable")
		n.changed()
	})
}

func TestAnOldStateStartsNothingAfterARestore(t *testing.T) {
	confined(t, func(n *node) {
		n.write(map[string]string{started: "later", wal: "restored"})
		n.refused(n.do(bootstrapped().Start), "state-outdated")
		n.changed()
		n.holds(map[string]string{started: "later", wal: "restored"})
	})
}

func TestAReplacementJoinsAsALearnerAndKeepsTheDataThatItFinds(t *testing.T) {
	confined(t, func(n *node) {
		n.replaced()
		n.write(map[string]string{wal: "earlier"})
		n.cluster("a b c")
		n.check(n.do(bootstrapped().Start))
		n.changed("etcdctl member remove a", stopEtcd, addLearner, startEtcd, promote)
		n.holds(map[string]string{wal: "fresh", started: "token"})
		n.setAside("earlier")
		if !strings.Contains(n.startedWith, "STATE=existing\nETCD_INITIAL_CLUSTER=b=https://127.0.0.12:2380,c=https://127.0.0.13:2380,a=https://127.0.0.11:2380\n") {
			n.Errorf("it started with %q", n.startedWith)
		}
	})
}

func TestAJoinWaitsUntilEtcdPromotesTheLearner(t *testing.T) {
	confined(t, func(n *node) {
		n.replaced()
		n.cluster("b c")
		n.instead[promote] = func(args []string) (string, error) {
			delete(n.instead, promote)
			return fails(args)
		}
		n.check(n.do(bootstrapped().Start))
		n.changed(stopEtcd, addLearner, startEtcd, promote, promote)
	})
}

func TestAJoinThatWasKilledKeepsItsMemberAndItsData(t *testing.T) {
	confined(t, func(n *node) {
		n.replaced()
		n.cluster("b c")
		n.check(n.do(bootstrapped().Start))
		// It was promoted, and killed before its record.
		n.check(os.Remove(started))
		n.check(n.do(bootstrapped().Start))
		n.changed(startEtcd, promote)
		n.setAside()
		n.holds(map[string]string{started: "token"})
	})
}

func TestAFailedJoinTakesBackALearnerButNeverAVoter(t *testing.T) {
	confined(t, func(n *node) {
		n.replaced()
		n.cluster("b c")
		n.instead[startEtcd] = fails
		n.refused(n.do(bootstrapped().Start), "unit-not-running")
		n.changed(stopEtcd, addLearner, startEtcd, "etcdctl member remove ff", "systemctl disable --now etcd.service")
		n.holds(map[string]string{started: ""})

		n.cluster("a b c")
		n.write(map[string]string{wal: "data", disk.State + "/etcd-member": "a"})
		n.refused(n.do(bootstrapped().Start), "unit-not-running")
		n.changed(startEtcd)
	})
}

func TestAMemberLeavesOnlyIfTheRestHaveQuorum(t *testing.T) {
	confined(t, func(n *node) {
		for _, each := range []struct {
			members, down string
			refused       bool
		}{
			{"a b", "", false},
			{"a b c", "b", false},
			{"a b c", "c", true},
			{"a b c d", "c", false},
			{"a b c d e", "c d", true},
		} {
			n.Logf("%+v", each)
			n.cluster(each.members)
			n.down = strings.Fields(each.down)
			if _, err := n.step(etcd.Leave, map[string]any{"name": "b", "address": addresses["b"]}); each.refused {
				n.refused(err, "quorum-at-risk")
				n.changed()
			} else {
				n.check(err)
				n.changed("etcdctl member remove b")
			}
		}
	})
}

func TestALearnerCountsForNoQuorum(t *testing.T) {
	confined(t, func(n *node) {
		n.cluster("a b c d")
		n.members[3].IsLearner, n.down = true, []string{"c"}
		_, err := n.step(etcd.Leave, map[string]any{"name": "b", "address": addresses["b"]})
		n.refused(err, "quorum-at-risk")
		_, err = n.step(etcd.Check, []string{addresses["a"], addresses["b"]})
		n.check(err)
		_, err = n.step(etcd.Check, []string{addresses["a"], addresses["d"]})
		n.refused(err, "etcd-split")
	})
}

func TestACheckOrANamesakeRemovesNoMember(t *testing.T) {
	confined(t, func(n *node) {
		n.cluster("a b c")
		for _, leaving := range []map[string]any{
			{"name": "b", "address": addresses["b"], "only_check": true},
			{"name": "b", "address": addresses["d"]},
			{"name": "d", "address": addresses["b"]},
		} {
			_, err := n.step(etcd.Leave, leaving)
			n.check(err)
			n.changed()
		}
	})
}

func TestALeaderHandsOverBeforeItLeavesOrStops(t *testing.T) {
	confined(t, func(n *node) {
		n.cluster("a b c")
		n.leader = 0xb
		_, err := n.step(etcd.Leave, map[string]any{"name": "b", "address": addresses["b"]})
		n.check(err)
		n.changed("etcdctl move-leader a", "etcdctl member remove b")
		n.leader = 0xa
		n.check(n.do(etcd.MayStop))
		n.changed("etcdctl move-leader c")
	})
}

func TestAMemberMayStopOnlyIfTheClusterCanDoWithoutIt(t *testing.T) {
	confined(t, func(n *node) {
		n.impatient = true
		for _, each := range []struct {
			members, down string
			refused       bool
		}{
			{"a", "", false},
			{"a b", "", false},
			{"a b c", "", false},
			{"a b c", "c", true},
			{"a b c", "a c", false},
			{"a b c d", "d", true},
			{"a b c d e", "e", false},
			{"a b c d e", "d e", true},
		} {
			n.Logf("%+v", each)
			n.cluster(each.members)
			n.down = strings.Fields(each.down)
			if err := n.do(etcd.MayStop); each.refused {
				n.refused(err, "quorum-at-risk")
			} else {
				n.check(err)
			}
		}
	})
}

// toRestore gives a member that has run a snapshot to be bootstrapped from.
func (n *node) toRestore() etcd.Membership {
	n.write(map[string]string{started: "earlier", wal: "live", snapshot: "snapshot"})
	m := bootstrapped()
	m.Snapshot, m.RevisionBump = disk.Sum([]byte("snapshot")), "1000"
	return m
}

func TestARestoreSetsTheDataAsideAndHappensOnce(t *testing.T) {
	confined(t, func(n *node) {
		m := n.toRestore()
		n.write(map[string]string{etcd.DataDir + "/restoring/member/wal/0": "left by a killed step"})
		n.instead[startEtcd] = fails
		n.refused(n.do(m.Start), "unit-not-running")
		n.changed(stopEtcd, restoreIt, startEtcd)
		n.holds(map[string]string{wal: "snapshot", started: "earlier", snapshot: "", etcd.DataDir + "/restoring": ""})

		clear(n.instead)
		n.write(map[string]string{wal: "written since"})
		n.check(n.do(m.Start))
		n.changed(startEtcd)
		n.holds(map[string]string{wal: "written since", started: "token"})
		n.setAside("live")
	})
}

func TestARestoreThatCannotBeDoneLeavesTheDataInPlace(t *testing.T) {
	confined(t, func(n *node) {
		m := n.toRestore()
		n.instead["etcdutl"] = fails
		n.refused(n.do(m.Start), "step-failed")
		n.holds(map[string]string{wal: "live", started: "earlier", snapshot: "snapshot"})

		n.write(map[string]string{snapshot: "another"})
		n.refused(n.do(m.Start), "snapshot-missing")
		n.changed()
		n.holds(map[string]string{wal: "live"})
	})
}
