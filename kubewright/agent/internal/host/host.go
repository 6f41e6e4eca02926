// Package host fits a node's operating system to Kubernetes: kernel settings, firewall, SELinux, time.
package host

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/stage"
	"kubewright.invalid/agent/internal/systemd"
)

const (
	modulesFile = "/etc/modules-load.d/kubewright.conf"
	// Its name sorts after those of hardening guides, which switch forwarding off.
	sysctlFile    = "/etc/sysctl.d/zz-kubewright.conf"
	chronyFile    = "/etc/chrony/sources.d/kubewright.sources"
	chronyTrust   = "/etc/chrony/conf.d/kubewright.conf"
	timesyncdFile = "/etc/systemd/timesyncd.conf.d/kubewright.conf"
	logindFile    = "/etc/systemd/logind.conf.d/zz-kubewright.conf"
	// FirewallFile holds Settings.
	FirewallFile = "/etc/kubewright/firewall.json"
)

// ClockFiles name the time servers.
var ClockFiles = []string{chronyFile, chronyTrust, timesyncdFile}

// kernel is a variable for the tests' sake.
var kernel = "/proc/sys/"

// Settings are those of the host's firewall.
type Settings struct {
	// Address is the node's own.
	Address string
	// Ports are opened in the host's firewall, as "2379/tcp", or "112" for a whole protocol.
	Ports []string
	// Pods is the range that the firewall trusts.
	Pods string
}

// Load makes the kernel, the firewall and the host's daemons take up those of their files that a set has.
// A rollback calls it with the earlier set. `changed` are the paths that were written or removed.
func Load(ctx context.Context, files stage.Set, changed []string) error {
	for _, module := range settingsIn(files[modulesFile]) {
		if err := loadModule(ctx, module); err != nil {
			return err
		}
	}
	for _, line := range settingsIn(files[sysctlFile]) {
		key, value, _ := strings.Cut(line, " = ")
		if err := setKernel(key, value); err != nil {
			return err
		}
	}
	for _, path := range changed {
		switch {
		case path == "/etc/NetworkManager/conf.d/kubewright.conf":
			_ = systemd.Change(ctx, "systemctl", "try-reload-or-restart", "NetworkManager.service")
		case path == logindFile:
			// A restart would end the sessions of some releases.
			_ = systemd.Change(ctx, "systemctl", "kill", "--signal=HUP", "systemd-logind.service")
		case path == timesyncdFile:
			_ = systemd.Change(ctx, "systemctl", "try-restart", "systemd-timesyncd.service")
		case path == chronyFile, path == chronyTrust && !slices.Contains(changed, chronyFile):
			if err := useChronySources(ctx); err != nil {
				return err
			}
		}
	}
	if err := loadUpdaters(ctx, files, changed); err != nil {
		return err
	}
	file, has := files[FirewallFile]
	if !has {
		return nil
	}
	var settings Settings
	if err := json.Unmarshal(file.Content(), &settings); err != nil {
		return err
	}
	return OpenFirewall(ctx, settings, linkOf(settings.Address))
}

func loadModule(ctx context.Context, module string) error {
	err, release := systemd.Change(ctx, "modprobe", module), kernelValue("kernel.osrelease")
	// In a container, and with a kernel that has no modules, modprobe fails for no fault.
	if err == nil || disk.Exists("/sys/module/"+module) || !disk.Exists("/lib/modules/"+release+"/modules.dep") {
		return nil
	}
	return &fault.Fault{Code: "kernel-feature", Seen: "its kernel cannot load " + module, Evidence: []string{err.Error()},
		Fix: "install the module (kernel-modules-extra-" + release + " on the RHEL family) or allow it in /etc/modprobe.d, then run `pulumi up` again"}
}

func linkOf(address string) string {
	links, _ := net.Interfaces()
	for _, link := range links {
		addresses, _ := link.Addrs()
		for _, held := range addresses {
			if strings.HasPrefix(held.String(), address+"/") {
				return link.Name
			}
		}
	}
	return ""
}

func settingsIn(file stage.File) []string {
	return slices.DeleteFunc(slices.Clone(file.Lines), func(line string) bool { return line == "" || line[0] == '#' })
}

func kernelPath(key string) string { return kernel + strings.ReplaceAll(key, ".", "/") }

func kernelValue(key string) string {
	text, _ := os.ReadFile(kernelPath(key))
	return strings.TrimSpace(string(text))
}

// NoteKernel returns what puts the sysctls of a set back as they are now. The earlier set need not name them all.
func NoteKernel(files stage.Set) (putBack func()) {
	before := map[string]string{}
	for _, line := range settingsIn(files[sysctlFile]) {
		key, _, _ := strings.Cut(line, " = ")
		if value := kernelValue(key); value != "" {
			before[key] = value
		}
	}
	return func() {
		for key, value := range before {
			if err := setKernel(key, value); err != nil {
				fault.Log("%v", err)
			}
		}
	}
}

func setKernel(key, value string) error {
	if kernelValue(key) == value {
		return nil
	}
	if err := os.WriteFile(kernelPath(key), []byte(value), 0); kernelValue(key) != value {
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
