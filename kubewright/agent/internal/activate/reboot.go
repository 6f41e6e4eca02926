package activate

import (
	"context"
	"os"
	"strings"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/etcd"
	"kubewright.invalid/agent/internal/relay"
	"kubewright.invalid/agent/internal/systemd"
)

const rebootFact = "reboot"

type rebootOrder struct {
	request
	Order string
}

func bootID(ctx context.Context) string {
	// The kernel's boot id is not enough: a container shares it with its host.
	kernel, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(kernel)) + "/" + systemd.BootStamp(ctx)
}

// Rebooted tells whether the machine has booted since it took this order.
func Rebooted(ctx context.Context, _ []string) error {
	var r rebootOrder
	if err := relay.Arguments(&r); err != nil {
		return err
	}
	order, boot, _ := strings.Cut(disk.Fact(rebootFact), " ")
	return relay.Answer(order == r.Order && boot != bootID(ctx))
}

// Reboot passes the same gates as a restart of etcd and the API server.
func Reboot(ctx context.Context, _ []string) error {
	var r rebootOrder
	if err := relay.Arguments(&r); err != nil {
		return err
	}
	if err := gateControlPlane(ctx, r.request, []string{apiServer}); err != nil {
		return err
	}
	if err := etcd.MayStop(ctx); err != nil {
		return err
	}
	if err := disk.Write(disk.State+"/"+rebootFact, []byte(r.Order+" "+bootID(ctx)), 0o600); err != nil {
		return err
	}
	// A moment later, so that this step's answer gets out.
	return systemd.Change(ctx, "systemd-run", "--quiet", "--on-active=1", "--timer-property=AccuracySec=100ms", "systemctl", "reboot")
}
