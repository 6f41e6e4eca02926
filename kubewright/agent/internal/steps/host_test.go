package steps

import (
	"context"
	"slices"
	"strings"
	"testing"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/host"
	"kubewright.invalid/agent/internal/stage"
)

// withModules gives the node a modprobe that fails until `installed` is set.
func (n *node) withModules(installed *bool) {
	n.check(disk.Link("/usr/sbin/modprobe", standIn))
	n.write(map[string]string{"/lib/modules/" + strings.TrimSpace(read("/proc/sys/kernel/osrelease")) + "/modules.dep": "none"})
	n.instead["modprobe"] = func(args []string) (string, error) {
		if !*installed {
			return fails(args)
		}
		return "", nil
	}
}

func TestAModuleThatCannotBeLoadedIsNamedWithItsPackage(t *testing.T) {
	confined(t, func(n *node) {
		n.withModules(new(bool))
		_, err := n.roll("files", stage.Set{modules: lines("br_netfilter")}, nil, nil)
		n.refused(err, "kernel-feature")
		if found := fault.Of(err); !strings.Contains(found.Seen, "br_netfilter") || !strings.Contains(found.Fix, "kernel-modules-extra") {
			n.Error(err)
		}
	})
}

func TestBeforeJoinCanInstallAModule(t *testing.T) {
	confined(t, func(n *node) {
		installed := false
		n.withModules(&installed)
		n.instead["before-join"] = func([]string) (string, error) { installed = true; return "", nil }
		_, err := n.roll("files", stage.Set{modules: lines("br_netfilter"), disk.Bin + "/before-join": {Link: standIn}}, nil, nil)
		n.check(err)
	})
}

func TestOnlyAnUpdaterThatRanIsStoppedAndStartedAgain(t *testing.T) {
	confined(t, func(n *node) {
		n.instead["systemctl show"] = func(args []string) (string, error) {
			if slices.Contains(args, "zincati.service") {
				return "ActiveState=active", nil
			}
			return "ActiveState=inactive", nil
		}
		paths := []string{stage.UnitFolder + "/locksmithd.service.d/kubewright.conf", stage.UnitFolder + "/zincati.service.d/kubewright.conf"}
		load := func(files stage.Set) {
			n.check(n.do(func(ctx context.Context) error { return host.Load(ctx, files, paths) }))
		}
		for _, resume := range []func(){func() { load(nil) }, func() { n.check(n.do(host.ResumeUpdaters)) }} {
			load(stage.Set{paths[0]: lines("[Unit]"), paths[1]: lines("[Unit]")})
			n.changed("systemctl stop zincati.service")
			resume()
			n.changed("systemctl start --no-block zincati.service")
			resume()
			n.changed()
		}
	})
}
