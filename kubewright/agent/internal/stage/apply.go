package stage

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/systemd"
)

func staleMark(unit string) string { return filepath.Join(disk.State, "stale", unit) }

// MarkStale makes the next Start a restart. The mark is on disk, so a killed step still owes that restart.
func MarkStale(units ...string) error {
	for _, unit := range units {
		if !disk.Exists(staleMark(unit)) {
			if err := disk.Write(staleMark(unit), nil, 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}

// Stale lists the units that going from one set to the next restarts.
func Stale(from, to Set) []string {
	var units []string
	for path, file := range to {
		// Groups share files, so one that is right on disk may still be new to this group's units.
		if !file.isAt(path) || !file.same(from[path]) {
			units = append(units, file.Units...)
		}
	}
	for path, file := range from {
		if _, kept := to[path]; !kept {
			units = append(units, file.Units...)
		}
	}
	return slices.DeleteFunc(to.Units(), func(unit string) bool {
		return !slices.Contains(units, unit) && !disk.Exists(staleMark(unit))
	})
}

// Apply puts a set's files in place and takes away those that only the earlier set had. It starts nothing.
func Apply(ctx context.Context, from, to Set) error {
	stale := Stale(from, to)
	if err := MarkStale(stale...); err != nil {
		return err
	}
	for _, unit := range from.Units() {
		if !slices.Contains(to.Units(), unit) {
			_ = systemd.Change(ctx, "systemctl", "disable", "--now", unit)
		}
	}
	gone := slices.DeleteFunc(slices.Collect(maps.Keys(from)), func(path string) bool { _, kept := to[path]; return kept })
	if len(gone) > 0 {
		if err := disk.Release(gone...); err != nil {
			return err
		}
	}
	if err := disk.Claim(slices.Collect(maps.Keys(to))...); err != nil {
		return err
	}
	written := to.Drifted()
	for _, path := range written {
		fault.Log("write %s", path)
		var err error
		if file := to[path]; file.Link != "" {
			err = disk.Link(path, file.Link)
		} else {
			err = disk.Write(path, file.Content(), file.mode())
		}
		if err != nil {
			return err
		}
	}
	if len(written) > 0 && systemd.Has("restorecon") {
		_ = systemd.Change(ctx, "restorecon", written...)
	}
	if len(to.Units()) == 0 {
		return nil
	}
	if from == nil {
		if err := shadowDropIns(to.Units()); err != nil {
			return err
		}
	}
	// Enabling reloads the unit files too.
	return systemd.Change(ctx, "systemctl", append([]string{"enable", "--quiet"}, to.Units()...)...)
}

// shadowDropIns switches off drop-ins that came with another installation: kubeadm's would start its own kubelet.
func shadowDropIns(units []string) error {
	for _, unit := range units {
		for _, folder := range []string{UnitFolder, "/run/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"} {
			found, _ := filepath.Glob(filepath.Join(folder, unit+".d", "*.conf"))
			for _, path := range found {
				if text, _ := os.ReadFile(path); !strings.Contains(string(text), "ExecStart") && !strings.Contains(string(text), "User=") {
					continue
				}
				shadow := filepath.Join(UnitFolder, unit+".d", filepath.Base(path))
				fault.Log("switch off %s", path)
				if err := disk.Claim(shadow); err != nil {
					return err
				}
				if err := disk.Link(shadow, os.DevNull); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Start leaves a unit that runs with its present files alone.
func Start(ctx context.Context, unit string) error {
	verb := "start"
	if disk.Exists(staleMark(unit)) {
		verb = "restart"
	}
	if err := systemd.Change(ctx, "systemctl", verb, unit); err != nil {
		return err
	}
	return os.RemoveAll(staleMark(unit))
}
