package host

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/stage"
	"kubewright.invalid/agent/internal/systemd"
)

// updaters reboot Flatcar and Fedora CoreOS after an update, with no drain and no regard for etcd's quorum.
var updaters = []string{"locksmithd.service", "zincati.service"}

// stoppedFlag is there while kubewright owes the unit a start.
func stoppedFlag(unit string) string { return filepath.Join(disk.State, "stopped", unit) }

// loadUpdaters stops an updater whose drop-in keeps it from starting, and starts one whose drop-in has gone.
func loadUpdaters(ctx context.Context, files stage.Set, changed []string) error {
	for _, unit := range updaters {
		var err error
		dropIn := filepath.Join(stage.UnitFolder, unit+".d", "kubewright.conf")
		if _, wanted := files[dropIn]; wanted {
			err = stopUpdater(ctx, unit)
		} else if slices.Contains(changed, dropIn) {
			err = resumeUpdater(ctx, unit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func stopUpdater(ctx context.Context, unit string) error {
	if state := systemd.Show(ctx, unit).State; state != "active" && state != "activating" {
		return nil
	}
	if err := disk.Write(stoppedFlag(unit), nil, 0o600); err != nil {
		return err
	}
	return systemd.Change(ctx, "systemctl", "stop", unit)
}

func resumeUpdater(ctx context.Context, unit string) error {
	if !disk.Exists(stoppedFlag(unit)) {
		return nil
	}
	// The host may have lost the unit since, which must not hold up its removal.
	_ = systemd.Change(ctx, "systemctl", "start", "--no-block", unit)
	return os.Remove(stoppedFlag(unit))
}

// ResumeUpdaters starts those that kubewright stopped, once their drop-ins are gone.
func ResumeUpdaters(ctx context.Context) (err error) {
	for _, unit := range updaters {
		err = errors.Join(err, resumeUpdater(ctx, unit))
	}
	return err
}
