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

// bootID fails while the machine shuts down and systemd no longer answers.
func bootID(ctx context.Context) (string, error) {
	// The kernel's boot id is not enough: a container shares it with its host.
	kernel, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	stamp, err := systemd.BootStamp(ctx)
	return strings.TrimSpace(string(kernel)) + "/" + stamp, err
}

// Rebooted tells whether the machine has booted since it took this order.
func Rebooted(ctx context.Context, _ []string) error {
	var r rebootOrder
	if err := relay.Arguments(&r); err != nil {
		return err
	}
	now, err := bootID(ctx)
	if err != nil {
		return err
	}
	order, boot, _ := strings.Cut(disk.Fact(rebootFact), " ")
	return relay.Answer(order == r.Order && boot != now)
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
	boot, err := bootID(ctx)
	if err != nil {
		return err
	}
	if err := disk.Write(disk.State+"/"+rebootFact, []byte(r.Order+" "+boot), 0o600); err != nil {
		return err
	}
	// A moment later, so that this step's answer gets out.
	return systemd.Change(ctx, "systemd-run", "--quiet", "--on-active=1", "--timer-property=AccuracySec=100ms", "systemctl", "reboot")
}
