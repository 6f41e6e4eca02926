package steps

import (
	"context"
	"strings"
	"testing"

	"kubewright.invalid/agent/internal/activate"
	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/etcd"
	"kubewright.invalid/agent/internal/stage"
)

const (
	apiServer   = "kube-apiserver.service"
	enableEtcd  = "systemctl enable etcd.service"
	restartEtcd = "systemctl restart etcd.service"
)

func configOf(unit string) string { return "/etc/kubewright/" + unit + ".conf" }

// service is a unit and its one setting.
func service(unit, setting string) stage.Set {
	return stage.Set{
		stage.UnitFolder + "/" + unit: {Lines: []string{"# kubewright"}, Mode: "0644", Units: []string{unit}},
		configOf(unit):                {Lines: []string{setting}, Mode: "0600", Units: []string{unit}},
	}
}

func (n *node) activate(group string, files stage.Set) error {
	part, err := inJSON(map[string]any{"files": files})
	n.check(err, stage.Keep("files", []byte(`{"groups": {"`+group+`": `+part+`}}`)))
	// As the operator's side spells it.
	membership := map[string]any{"members": bootstrapped().Members, "cluster_token": "token",
		"initial_members": map[string]any{"a": map[string]string{"address": addresses["a"], "disk_id": "disk-a"}}}
	_, err = n.step(activate.Main, map[string]any{"group": group, "digests": stage.Digests{"files": disk.Sum([]byte(part))}, "etcd": membership,
		"etcd_servers": []string{etcd.Local}, "api_servers": []string{addresses["a"] + ":6443", addresses["b"] + ":6443"}})
	return err
}

func TestAUnitRestartsOnlyWhenItsFilesChangeOrHaveDrifted(t *testing.T) {
	confined(t, func(n *node) {
		n.cluster("a b c")
		n.check(n.activate("etcd", service(etcd.Unit, "1")))
		n.check(n.activate("etcd", service(etcd.Unit, "1")))
		n.changed(enableEtcd, startEtcd)
		n.check(n.activate("etcd", service(etcd.Unit, "2")))
		n.changed(enableEtcd, restartEtcd)
		n.write(map[string]string{configOf(etcd.Unit): "edited"})
		n.check(n.activate("etcd", service(etcd.Unit, "2")))
		n.changed(enableEtcd, restartEtcd)
		n.holds(map[string]string{configOf(etcd.Unit): "2"})
	})
}

func TestARestartThatAKilledStepOwesIsMadeByTheNext(t *testing.T) {
	confined(t, func(n *node) {
		n.cluster("a b c")
		files := service(etcd.Unit, "1")
		n.check(n.activate("etcd", files))
		// It healed a file, so the next step finds no difference on the disk.
		n.write(map[string]string{configOf(etcd.Unit): "edited"})
		n.check(n.do(func(ctx context.Context) error { return stage.Apply(ctx, files, files) }))
		n.check(n.activate("etcd", files))
		n.changed(enableEtcd, restartEtcd)
	})
}

func TestAChangeThatTheClusterCannotAffordTouchesNothing(t *testing.T) {
	confined(t, func(n *node) {
		n.cluster("a b c")
		for _, each := range []struct{ group, unit, code string }{{"etcd", etcd.Unit, "quorum-at-risk"}, {"control-plane", apiServer, "last-api-server"}} {
			n.down = nil
			n.check(n.activate(each.group, service(each.unit, "1")))
			n.down, n.impatient = []string{"b"}, true
			n.refused(n.activate(each.group, service(each.unit, "2")), each.code)
			n.changed()
			n.holds(map[string]string{configOf(each.unit): "1"})
			// What restarts nothing costs nothing.
			n.check(n.activate(each.group, service(each.unit, "1")))
		}
	})
}

func TestARollbackRestartsEtcdOnItsLastGoodFilesAndItsData(t *testing.T) {
	confined(t, func(n *node) {
		n.cluster("a b c")
		n.check(n.activate("etcd", service(etcd.Unit, "good")))
		n.write(map[string]string{wal: "data"})
		n.instead[restartEtcd] = func(args []string) (string, error) {
			if read(configOf(etcd.Unit)) != "good" {
				return fails(args)
			}
			return "", nil
		}
		next := service(etcd.Unit, "bad")
		next[stage.UnitFolder+"/new.timer"] = stage.File{Lines: []string{"new"}, Mode: "0644", Units: []string{"new.timer"}}
		err := n.activate("etcd", next)
		n.refused(err, "unit-not-running")
		n.changed(enableEtcd+" new.timer", restartEtcd, "systemctl disable --now new.timer", enableEtcd, restartEtcd)
		n.holds(map[string]string{configOf(etcd.Unit): "good", wal: "data", stage.UnitFolder + "/new.timer": ""})
		if !strings.HasSuffix(err.Error(), "the node is back on its last good configuration") {
			n.Error(err)
		}

		n.instead[restartEtcd] = fails
		if err := n.activate("etcd", next); err == nil || !strings.Contains(err.Error(), "does not work either") {
			n.Errorf("a failed rollback is told as: %v", err)
		}
	})
}

func TestAFirstActivationThatFailsIsNothingToGoBackTo(t *testing.T) {
	confined(t, func(n *node) {
		n.instead[restartEtcd] = fails
		n.refused(n.activate("etcd", service(etcd.Unit, "bad")), "unit-not-running")
		n.changed(enableEtcd, restartEtcd)
		if active, err := stage.Active("etcd"); active != nil || err != nil {
			n.Errorf("%v, %v", active, err)
		}
	})
}

func TestARequestWithNoClusterTokenLeavesTheMemberAlone(t *testing.T) {
	confined(t, func(n *node) {
		n.cluster("a b c")
		n.check(n.activate("etcd", service(etcd.Unit, "1")))
		_, err := n.step(activate.Main, map[string]any{"group": "etcd", "etcd": map[string]any{"members": bootstrapped().Members, "token": "token"}})
		n.changed()
		n.setAside()
		n.refused(err, "step-failed")
	})
}
