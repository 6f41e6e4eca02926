package steps

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"kubewright.invalid/agent/internal/activate"
	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/etcd"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/stage"
)

const (
	compact, defrag = "etcdctl compaction 7 --physical --command-timeout=12m", "etcdctl defrag --command-timeout=12m"
	disarm          = "etcdctl alarm disarm"
)

// filled is a cluster whose databases are a little under their quota of 100 MiB, as etcd leaves them.
func (n *node) filled() {
	n.cluster("a b c")
	n.alarms = []string{"NOSPACE"}
	for _, name := range []string{"a", "b", "c"} {
		n.databases[name] = database{size: 99, inUse: 10, quota: 100}
	}
}

func (n *node) withQuota(mib int64) error {
	n.instead[restartEtcd] = func(args []string) (string, error) {
		own := n.databases["a"]
		own.quota = mib
		n.databases["a"] = own
		return n.play(args)
	}
	part := object{"files": service(etcd.Unit, strings.Repeat("x", int(mib)))}
	payload, err := inJSON(object{"groups": object{"etcd": part}})
	n.check(err, stage.Keep("files", []byte(payload)))
	_, err = n.step(activate.Main, object{"group": "etcd", "digests": object{"files": n.digest(part)},
		"etcd": object{"members": bootstrapped().Members, "cluster_token": "token", "quota_mib": mib}})
	return err
}

func TestAFullEtcdIsBackedUpKeepsItsGatesAndIsNamed(t *testing.T) {
	confined(t, func(n *node) {
		n.backedUp()
		n.filled()
		file, err := n.backUp()
		n.check(err, n.withQuota(100), n.activate("control-plane", service(apiServer, "1")))
		n.holds(map[string]string{file: sealed("data")})
		n.finds("etcd-full")
		_, err = n.step(etcd.Check, []string{addresses["a"]})
		n.refused(err, "etcd-full")
		n.down, n.impatient = []string{"c"}, true
		n.refused(n.do(etcd.MayStop), "quorum-at-risk")
		_, err = n.step(etcd.Leave, object{"name": "c", "address": addresses["c"]})
		n.check(err)

		n.alarms = nil
		n.finds("etcd-nearly-full")
		n.databases["a"] = database{size: 80, quota: 100}
		n.finds()
		n.alarms = []string{"CORRUPT"}
		n.finds("unit-unhealthy", "etcd-alarm")
	})
}

func TestTheLastMemberToGetALargerQuotaEndsTheAlarm(t *testing.T) {
	confined(t, func(n *node) {
		n.backedUp()
		n.filled()
		n.check(n.withQuota(100), n.withQuota(200))
		n.changed(enableEtcd, restartEtcd)
		n.databases["b"], n.databases["c"] = n.databases["a"], n.databases["a"]
		n.check(n.withQuota(200))
		n.changed(enableEtcd, startEtcd, disarm)
	})
}

func TestAQuotaThatAnyMemberDoesNotFitRestartsNothing(t *testing.T) {
	confined(t, func(n *node) {
		n.backedUp()
		n.cluster("a b c")
		n.check(n.withQuota(200))
		n.databases["c"] = database{size: 120, quota: 200}
		n.refused(n.withQuota(100), "etcd-quota-too-small")
		n.changed()
		n.check(n.withQuota(150))
	})
}

func TestDefragCompactsOnlyAFullEtcdAndElseKeepsQuorum(t *testing.T) {
	confined(t, func(n *node) {
		run := func() error { _, err := n.step(etcd.Defrag, nil); return err }
		n.cluster("a b c")
		n.leader = 0xa
		n.check(run())
		n.changed("etcdctl move-leader b", defrag)
		n.down, n.impatient = []string{"c"}, true
		n.refused(run(), "quorum-at-risk")
		n.changed()

		n.filled()
		n.instead["etcdctl compaction"] = func([]string) (string, error) {
			return "", errors.New("Error: etcdserver: mvcc: required revision has been compacted")
		}
		n.check(run())
		n.changed(compact, defrag)
		n.instead["etcdctl compaction"] = fails
		n.refused(run(), "defrag-failed")
	})
}

func TestTheAlarmIsDisarmedOnlyWithRoomAndNeverWithAnother(t *testing.T) {
	confined(t, func(n *node) {
		run := func() error { _, err := n.step(etcd.Disarm, nil); return err }
		n.filled()
		n.databases["a"], n.databases["b"] = database{size: 10, quota: 100}, database{size: 10, quota: 100}
		err := run()
		if n.refused(err, "etcd-full"); !strings.Contains(fault.Of(err).Cause, "of c still has 99 MiB") {
			n.Error(fault.Of(err).Cause)
		}
		n.databases["c"], n.alarms = n.databases["a"], []string{"NOSPACE", "CORRUPT"}
		n.refused(run(), "etcd-alarm")
		n.changed()
		n.alarms = n.alarms[:1]
		n.check(run())
		n.changed(disarm)
	})
}

func TestAFullEtcdsSnapshotIsRestoredWithoutItsAlarm(t *testing.T) {
	confined(t, func(n *node) {
		n.toRestore()
		n.filled()
		n.cluster("a")
		part := object{"files": service(etcd.Unit, "1")}
		payload, err := inJSON(object{"groups": object{"etcd": part}})
		n.check(err, stage.Keep("files", []byte(payload)))
		_, err = n.step(activate.Main, object{"group": "etcd", "digests": object{"files": n.digest(part)},
			"etcd": object{"members": object{"a": addresses["a"]}, "cluster_token": "token", "snapshot": disk.Sum([]byte("snapshot")),
				"initial_members": object{"a": object{"address": addresses["a"], "disk_id": "disk-a"}}}})
		if n.check(err); !slices.Equal(n.calls[len(n.calls)-1:], []string{disarm}) || !slices.Contains(n.calls, compact) {
			n.Errorf("it ran %q", n.calls)
		}
	})
}
