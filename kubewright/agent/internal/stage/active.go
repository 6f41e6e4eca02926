package stage

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"time"

	"kubewright.invalid/agent/internal/disk"
)

func activeFile(group string) string { return "active/" + group + ".json" }

// It lies beside the active sets, since the programs that any of those name are kept.
func triedFile(group string) string { return "active/" + group + "-tried.json" }

// Active returns the group's last files that were healthy, or nil.
func Active(group string) (set Set, err error) {
	err = disk.Load(activeFile(group), &set)
	return set, err
}

// SetActive ends an activation: the disk holds this set, and nothing else that was tried.
func SetActive(group string, set Set) error {
	if err := disk.Save(activeFile(group), set); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(disk.State, triedFile(group)))
}

// Touched tells whether an activation of the group has ever begun.
func Touched(group string) bool {
	return disk.Exists(filepath.Join(disk.State, activeFile(group))) || disk.Exists(filepath.Join(disk.State, triedFile(group)))
}

// Written returns all files that the group's activations may have put on the disk.
func Written(group string) (Set, error) {
	active, err := Active(group)
	if err != nil {
		return nil, err
	}
	return Try(group, active, nil)
}

// Forget makes a group one that was never activated.
func Forget(group string) error {
	return errors.Join(os.RemoveAll(filepath.Join(disk.State, activeFile(group))), os.RemoveAll(filepath.Join(disk.State, triedFile(group))))
}

// LastActivated is when the last of these groups ended an activation.
func LastActivated(groups ...string) (last time.Time) {
	for _, group := range groups {
		if info, err := os.Stat(filepath.Join(disk.State, activeFile(group))); err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	return last
}

// Try notes files before they are written. It returns `from` with what killed or failed activations may have added to it,
// so that Apply takes that away too.
func Try(group string, from, to Set) (Set, error) {
	tried, present := Set{}, Set{}
	maps.Copy(present, from)
	if err := disk.Load(triedFile(group), &tried); err != nil {
		return nil, err
	}
	for path, file := range tried {
		_, active := from[path]
		if _, wanted := to[path]; !active && !wanted {
			present[path] = file
		}
	}
	maps.Copy(tried, to)
	return present, disk.Save(triedFile(group), tried)
}

// Adopt makes a file part of what a group would go back to, unless the group has its own or has never been active.
func Adopt(group, path string, file File) error {
	active, err := Active(group)
	had, has := active[path]
	if err != nil || active == nil || has && had.Owner == "" {
		return err
	}
	if has && had.Mode != "" { // Its units run with that content.
		file = had
		file.Owner = ""
	}
	active[path] = file
	return disk.Save(activeFile(group), active)
}

// HandOver gives each active file to the group that now stages it, so that its former group neither removes it nor puts it back.
func HandOver(groups ...string) error {
	staged, owners := map[string]Set{}, map[string]string{}
	for _, group := range groups {
		set, err := Staged(group, nil)
		if err != nil {
			return err
		}
		staged[group] = set
		for _, path := range set.Own() {
			owners[path] = group
		}
	}
	for _, group := range groups {
		active, err := Active(group)
		if err != nil {
			return err
		}
		for _, path := range active.Own() {
			file, owner := active[path], owners[path]
			wanted, used := staged[group][path]
			if owner == "" || (used && wanted.Owner == "") {
				continue
			}
			if err := Adopt(owner, path, file); err != nil {
				return err
			}
			if delete(active, path); used {
				file.Owner = owner
				active[path] = file
			}
			if err := disk.Save(activeFile(group), active); err != nil {
				return err
			}
		}
	}
	for _, group := range groups {
		if err := noteShared(group, staged[group]); err != nil {
			return err
		}
	}
	return nil
}

// noteShared records the files that a group begins to share as they are before their owner's turn: with no content, if
// they are new. So its units restart for one only if that turn changes it.
func noteShared(group string, staged Set) error {
	active, err := Active(group)
	if err != nil || active == nil {
		return err
	}
	before := len(active)
	for path, file := range staged {
		if _, has := active[path]; has || file.Owner == "" {
			continue
		}
		theirs, err := Active(file.Owner)
		if err != nil {
			return err
		}
		present := theirs[path]
		present.Owner, present.Units = file.Owner, nil
		active[path] = present
	}
	if len(active) == before {
		return nil
	}
	return disk.Save(activeFile(group), active)
}
