package steps

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/stage"
)

const (
	ownFile    = "/etc/own.conf"
	restartOwn = "systemctl restart own.service"
	isOwnThere = "systemctl show --value --property=LoadState own.service"
)

func withOwn(setting string) stage.Set {
	files := service("a.service", "1")
	files[ownFile] = stage.File{Lines: []string{setting}, Mode: "0644", Restart: []string{"own.service"}}
	return files
}

func TestANamedUnitThatFailsIsRestartedOnItsLastGoodFile(t *testing.T) {
	for name, start := range map[string]string{"at its start": restartOwn, "soon after": "systemctl show --property=Active"} {
		t.Run(name, func(t *testing.T) {
			confined(t, func(n *node) {
				n.check(n.activate("control-plane", withOwn("good")))
				n.instead[start] = func(args []string) (string, error) {
					if read(ownFile) == "good" || args[len(args)-1] != "own.service" {
						return "ActiveState=active", nil
					} else if start == restartOwn {
						return "", errors.New("it fails")
					}
					return "ActiveState=failed", nil
				}
				err := n.activate("control-plane", withOwn("bad"))
				n.refused(err, "unit-not-running")
				n.holds(map[string]string{ownFile: "good"})
				restarts := slices.DeleteFunc(n.calls, func(call string) bool { return call != restartOwn })
				if seen := fault.Of(err).Seen; len(restarts) != 2 || !strings.Contains(seen, "is back on its last good") {
					n.Errorf("it restarted the unit %d times, and said %q", len(restarts), seen)
				}
			})
		})
	}
}

func TestANamedUnitMustExistUntilItsFileGoes(t *testing.T) {
	confined(t, func(n *node) {
		absent := func([]string) (string, error) { return "not-found", nil }
		n.check(n.activate("control-plane", service("a.service", "1")))
		n.instead[isOwnThere] = absent
		n.refused(n.activate("control-plane", withOwn("1")), "unit-not-running")
		n.holds(map[string]string{ownFile: ""})

		delete(n.instead, isOwnThere)
		n.check(n.activate("control-plane", withOwn("1")))
		n.instead[isOwnThere] = absent
		n.check(n.activate("control-plane", service("a.service", "1")))
		if !slices.Contains(n.calls, "systemctl stop own.service") || len(stage.Owed()) > 0 {
			n.Errorf("it ran %q, and still owes %v", n.calls, stage.Owed())
		}
	})
}

func TestTheRestartOfANamedUnitOutlastsAKilledStep(t *testing.T) {
	confined(t, func(n *node) {
		n.check(n.activate("control-plane", withOwn("1")))
		// Killed with the file written, and then the edit is undone.
		n.check(n.apply(withOwn("1"), withOwn("2")), n.apply(withOwn("2"), withOwn("1")))
		n.check(n.activate("control-plane", withOwn("1")))
		if !slices.Contains(n.calls, restartOwn) {
			n.Errorf("it ran %q", n.calls)
		}
	})
}

func (n *node) apply(from, to stage.Set) error {
	return n.do(func(ctx context.Context) error { return stage.Apply(ctx, from, to) })
}
