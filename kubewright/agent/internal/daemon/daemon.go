// Package daemon connects a daemon that keeps packet filters to systemd and to the health checks.
package daemon

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/health"
)

// Run holds what lasts until the next boot. It is a variable for the tests' sake.
var Run = "/run/kubewright"

// Unit is a systemd unit's name.
type Unit string

// Path names a file of the unit's that outlasts a restart, but not a reboot.
func (u Unit) Path(name string) string { return filepath.Join(Run, string(u), name) }

// Report records how the last round went. The first report lets the units that are ordered after this one start.
func (u Unit) Report(err error) {
	status := "ok"
	if err != nil {
		status = err.Error()
	}
	if found, _ := os.ReadFile(u.Path("status")); string(found) != status {
		_ = disk.Write(u.Path("status"), []byte(status), 0o600)
	}
	if socket := os.Getenv("NOTIFY_SOCKET"); socket != "" {
		if connection, err := net.Dial("unixgram", socket); err == nil {
			_, _ = connection.Write([]byte("READY=1"))
			connection.Close()
			os.Unsetenv("NOTIFY_SOCKET")
		}
	}
}

// Healthy passes if the unit runs and its last round went well.
func (u Unit) Healthy(ctx context.Context) error {
	if err := health.Running(string(u))(ctx); err != nil {
		return err
	}
	status, err := os.ReadFile(u.Path("status"))
	if err == nil && string(status) != "ok" {
		return errors.New(string(status))
	}
	return err
}

// Disabled tells a unit that is being taken away, as by a rollback, from one that is only stopped or restarted.
func (u Unit) Disabled() bool {
	return !disk.Exists("/etc/systemd/system/multi-user.target.wants/" + string(u))
}

// Forget removes the unit's files.
func (u Unit) Forget() error {
	err := os.RemoveAll(u.Path(""))
	_ = os.Remove(Run)
	return err
}
