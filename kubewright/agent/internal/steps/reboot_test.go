package steps

import (
	"testing"

	"kubewright.invalid/agent/internal/activate"
	"kubewright.invalid/agent/internal/disk"
)

func TestAMachineThatIsShuttingDownHasNotRebooted(t *testing.T) {
	confined(t, func(n *node) {
		n.check(disk.Link("/usr/bin/systemd-run", standIn))
		n.cluster("a")
		const asking = "systemctl show --value --property=UserspaceTimestampMonotonic"
		bootedAt := func(stamp string) { n.instead[asking] = func([]string) (string, error) { return stamp, nil } }
		order := object{"order": "1"}
		rebooted := func() bool {
			said, err := n.step(activate.Rebooted, order)
			return err == nil && said == "kubewright: true"
		}
		bootedAt("100")
		_, err := n.step(activate.Reboot, order)
		if n.check(err); rebooted() {
			n.Error("it has only taken the order")
		}
		if n.instead[asking] = fails; rebooted() {
			n.Error("only systemd's bus has gone")
		}
		if bootedAt("200"); !rebooted() {
			n.Error("it has booted since")
		}
	})
}
