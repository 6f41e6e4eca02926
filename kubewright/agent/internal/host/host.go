// Package host fits a node's operating system to Kubernetes: kernel settings, firewall, SELinux, time.
package host

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/systemd"
)

const (
	modulesFile = "/etc/modules-load.d/kubewright.conf"
	// Its name sorts after those of hardening guides, which switch forwarding off.
	sysctlFile = "/etc/sysctl.d/zz-kubewright.conf"
	chronyFile = "/etc/chrony/sources.d/kubewright.sources"
)

// Settings are those of the host that are not plain files.
type Settings struct {
	Access Access
	// Ports are opened in the host's firewall, as "2379/tcp", or "112" for a whole protocol.
	Ports []string
	// Pods is the range that the firewall trusts.
	Pods string
}

// Load makes the kernel and the host's daemons take up the files just written. `written` are their paths.
func Load(ctx context.Context, written []string) error {
	for _, module := range settingsIn(modulesFile) {
		// Built-in modules and containers make modprobe fail for no fault; the settings below show what is missing.
		_ = systemd.Change(ctx, "modprobe", module)
	}
	for _, line := range settingsIn(sysctlFile) {
		key, value, _ := strings.Cut(line, " = ")
		if err := setKernel(key, value); err != nil {
			return err
		}
	}
	for _, path := range written {
		switch {
		case strings.HasPrefix(path, "/etc/NetworkManager/"):
			_ = systemd.Change(ctx, "systemctl", "try-reload-or-restart", "NetworkManager.service")
		case strings.HasPrefix(path, "/etc/systemd/timesyncd"):
			_ = systemd.Change(ctx, "systemctl", "try-restart", "systemd-timesyncd.service")
		case path == chronyFile:
			if err := useChronySources(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func settingsIn(path string) []string {
	text, _ := os.ReadFile(path)
	return slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return line == "" || line[0] == '#' })
}

func setKernel(key, value string) error {
	path := "/proc/sys/" + strings.ReplaceAll(key, ".", "/")
	holds := func() bool { now, _ := os.ReadFile(path); return strings.TrimSpace(string(now)) == value }
	if holds() {
		return nil
	}
	if err := os.WriteFile(path, []byte(value), 0); !holds() {
		return &fault.Fault{Code: "kernel-feature", Seen: fmt.Sprintf("cannot set %s to %s: %v", key, value, err),
			Cause: "the kernel lacks the module, or loading modules is forbidden", Fix: "allow the modules in " + modulesFile + ", then run `pulumi up` again"}
	}
	return nil
}

// useChronySources tells the RHEL family's chrony of the folder that Debian's reads already.
func useChronySources(ctx context.Context) error {
	const config, line = "/etc/chrony.conf", "\nsourcedir /etc/chrony/sources.d\n"
	if text, err := os.ReadFile(config); err == nil && !strings.Contains(string(text), line) {
		if err := disk.Claim(config); err != nil {
			return err
		}
		if err := disk.Write(config, append(text, line...), 0o644); err != nil {
			return err
		}
	}
	_ = systemd.Change(ctx, "systemctl", "try-restart", "chronyd.service")
	return nil
}

// LabelPrograms lets systemd start the binaries under SELinux, which stays as the host has it.
func LabelPrograms(ctx context.Context) {
	if disk.Exists("/sys/fs/selinux/enforce") {
		_ = systemd.Change(ctx, "chcon", "-R", "-t", "bin_t", disk.Programs)
	}
}
