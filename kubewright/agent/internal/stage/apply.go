package stage

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/systemd"
)

// restartFlags is the folder with an empty file for each unit that is owed a restart.
const restartFlags = "stale"

func restartFlag(unit string) string { return filepath.Join(disk.State, restartFlags, unit) }

// FlagRestart makes the next Start a restart. The flag is on disk, so a killed step still owes that restart.
func FlagRestart(units ...string) error {
	for _, unit := range units {
		if !HasRestartFlag(unit) {
			if err := disk.Write(restartFlag(unit), nil, 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}

// HasRestartFlag tells whether the next Start is a restart.
func HasRestartFlag(unit string) bool { return disk.Exists(restartFlag(unit)) }

// Restarts lists the units that going from one set to the next restarts.
func Restarts(from, to Set) []string {
	var units []string
	for _, path := range Changed(from, to) {
		file, kept := to[path]
		if !kept {
			file = from[path]
		}
		units = append(units, file.Units...)
	}
	return slices.DeleteFunc(to.Units(), func(unit string) bool { return !slices.Contains(units, unit) && !HasRestartFlag(unit) })
}

// Apply puts a set's files in place and takes away those that only the earlier set had. It starts nothing.
func Apply(ctx context.Context, from, to Set) error {
	restarts := Restarts(from, to)
	if err := errors.Join(FlagRestart(restarts...), flagNamed(from, to)); err != nil {
		return err
	}
	for _, unit := range from.Units() {
		if !slices.Contains(to.Units(), unit) {
			_ = systemd.Change(ctx, "systemctl", "disable", "--now", unit)
		}
	}
	gone := slices.DeleteFunc(from.Own(), func(path string) bool { _, kept := to[path]; return kept })
	if len(gone) > 0 {
		if err := disk.Release(gone...); err != nil {
			return err
		}
	}
	if err := disk.Claim(to.Own()...); err != nil {
		return err
	}
	written := to.Drifted()
	var entries []disk.Entry
	for _, path := range written {
		fault.Log("write %s", path)
		file := to[path]
		entries = append(entries, disk.Entry{Path: path, Link: file.Link, Content: file.Content(), Mode: file.mode()})
	}
	if err := disk.WriteAll(entries...); err != nil {
		return err
	}
	if len(written) > 0 && systemd.Has("restorecon") {
		_ = systemd.Change(ctx, "restorecon", written...)
	}
	if len(to.Units()) == 0 {
		return nil
	}
	if from == nil {
		if err := shadowDropIns(to); err != nil {
			return err
		}
	}
	// Enabling reloads the unit files too.
	return systemd.Change(ctx, "systemctl", append([]string{"enable", "--quiet"}, to.Units()...)...)
}

// shadowDropIns switches off drop-ins that came with another installation: kubeadm's would start its own kubelet.
func shadowDropIns(files Set) error {
	for _, unit := range files.Units() {
		for _, folder := range []string{UnitFolder, "/run/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"} {
			found, _ := filepath.Glob(filepath.Join(folder, unit+".d", "*.conf"))
			for _, path := range found {
				if text, _ := os.ReadFile(path); !strings.Contains(string(text), "ExecStart") && !strings.Contains(string(text), "User=") {
					continue
				}
				shadow := filepath.Join(UnitFolder, unit+".d", filepath.Base(path))
				if _, ofThePool := files[shadow]; ofThePool {
					continue
				}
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
	if HasRestartFlag(unit) {
		verb = "restart"
	}
	if err := systemd.Change(ctx, "systemctl", verb, unit); err != nil {
		return err
	}
	return os.RemoveAll(restartFlag(unit))
}
