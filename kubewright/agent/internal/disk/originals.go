package disk

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// original is the backup of what was at a path before kubewright touched it, so that a host can be handed back.
type original struct {
	Absent  bool        `json:"absent,omitempty"`
	Link    string      `json:"link,omitempty"`
	Content []byte      `json:"content,omitempty"`
	Mode    fs.FileMode `json:"mode,omitempty"`
	UID     int         `json:"uid,omitempty"`
	GID     int         `json:"gid,omitempty"`
}

// originalsFile holds the original-file backups, by path.
const originalsFile = "ledger.json"

func loadOriginals() (map[string]original, error) {
	originals := map[string]original{}
	return originals, Load(originalsFile, &originals)
}

// Claim notes what is at these paths now, and which of their folders are missing. Call it before changing them.
func Claim(paths ...string) error {
	originals, err := loadOriginals()
	if err != nil {
		return err
	}
	before := len(originals)
	for _, path := range paths {
		if _, known := originals[path]; known {
			continue
		}
		for missing := path; !Exists(missing); missing = filepath.Dir(missing) {
			originals[missing] = original{Absent: true}
		}
		if info, err := os.Lstat(path); err == nil && !info.IsDir() {
			owner := info.Sys().(*syscall.Stat_t)
			kept := original{Mode: info.Mode() &^ fs.ModeType, UID: int(owner.Uid), GID: int(owner.Gid)}
			if kept.Link, _ = os.Readlink(path); kept.Link == "" {
				if kept.Content, err = os.ReadFile(path); err != nil {
					return err
				}
			}
			originals[path] = kept
		}
	}
	if len(originals) == before {
		return nil
	}
	return Save(originalsFile, originals)
}

// Release puts back what was at these paths.
func Release(paths ...string) error {
	originals, err := loadOriginals()
	if err != nil {
		return err
	}
	for _, path := range paths {
		kept, known := originals[path]
		switch {
		case !known:
			continue
		case kept.Absent:
			// A folder that holds someone else's files by now stays.
			if err = os.Remove(path); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTEMPTY) || errors.Is(err, syscall.EBUSY) {
				err = nil
			}
		case kept.Link != "":
			err = Link(path, kept.Link)
		default:
			// The setuid and setgid bits come last: a new owner clears them, and they must never be root's.
			if err = errors.Join(Write(path, kept.Content, kept.Mode.Perm()), os.Chown(path, kept.UID, kept.GID)); err == nil {
				err = os.Chmod(path, kept.Mode)
			}
		}
		if err != nil {
			return err
		}
		delete(originals, path)
	}
	return Save(originalsFile, originals)
}

// Forget drops the backups of these paths, so that releasing one removes it.
func Forget(paths ...string) error {
	originals, err := loadOriginals()
	if err != nil {
		return err
	}
	for _, path := range paths {
		originals[path] = original{Absent: true}
	}
	return Save(originalsFile, originals)
}

// ReleaseAll releases every path, each before its folder.
func ReleaseAll() error {
	paths, err := Claimed()
	if err != nil {
		return err
	}
	slices.Reverse(paths)
	return Release(paths...)
}

// Claimed lists the paths that kubewright has touched, sorted.
func Claimed() ([]string, error) {
	originals, err := loadOriginals()
	return slices.Sorted(maps.Keys(originals)), err
}
