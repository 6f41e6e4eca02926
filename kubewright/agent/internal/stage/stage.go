// Package stage keeps a node's files, group by group, from their arrival to their activation.
package stage

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
)

const UnitFolder = "/etc/systemd/system"

// File is text as Lines, bytes as Data, or a symbolic Link.
type File struct {
	Lines []string `json:"lines,omitempty"`
	Data  []byte   `json:"data,omitempty"`
	Link  string   `json:"link,omitempty"`
	Mode  string   `json:"mode,omitempty"`
	// Units restart when it changes.
	Units []string `json:"units,omitempty"`
	// Restart has units of the host's own that do so too.
	Restart []string `json:"restart,omitempty"`
	// Owner is set where another group writes the file. This one only restarts its units for it.
	Owner string `json:"owner,omitempty"`
}

func (f File) Content() []byte {
	if f.Data != nil {
		return f.Data
	}
	return []byte(strings.Join(f.Lines, "\n"))
}

func (f File) mode() fs.FileMode {
	octal, _ := strconv.ParseUint(f.Mode, 8, 32)
	mode := fs.FileMode(octal).Perm()
	// Go has bits of its own for these.
	for bit, special := range map[uint64]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky} {
		if octal&bit != 0 {
			mode |= special
		}
	}
	return mode
}

func (f File) same(other File) bool {
	return f.Link == other.Link && f.Mode == other.Mode && slices.Equal(f.Content(), other.Content())
}

func (f File) isAt(path string) bool {
	if f.Link != "" {
		target, _ := os.Readlink(path)
		return target == f.Link
	}
	info, err := os.Lstat(path)
	return err == nil && info.Mode() == f.mode() && disk.Hash(path) == disk.Sum(f.Content())
}

// Set is the files of one group, by path.
type Set map[string]File

// Units are those whose unit files the set holds.
func (s Set) Units() (units []string) {
	for _, path := range slices.Sorted(maps.Keys(s)) {
		if filepath.Dir(path) == UnitFolder && slices.Contains(s[path].Units, filepath.Base(path)) {
			units = append(units, filepath.Base(path))
		}
	}
	return units
}

// Own lists the paths that this set writes.
func (s Set) Own() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(path string) bool { return s[path].Owner != "" })
}

// Drifted lists the set's own paths at which the disk holds something else.
func (s Set) Drifted() []string {
	var paths []string
	for _, path := range s.Own() {
		if !s[path].isAt(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// Changed lists the paths that are written, removed or new to the units in going from one set to the next.
func Changed(from, to Set) []string {
	// A file that is right on disk may still be new to the units: its owner or a killed step wrote it.
	paths := to.Drifted()
	for path, file := range to {
		if !file.same(from[path]) {
			paths = append(paths, path)
		}
	}
	for path := range from {
		if _, kept := to[path]; !kept {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Payload is what one `stage` step brings. Groups stay raw, since their digests are of these very bytes.
type Payload struct {
	Groups map[string]json.RawMessage
}

// Digests name what is to be activated: a group's part of each payload, "files" and "keys".
type Digests map[string]string

func payloadFile(kind string) string { return "staged/" + kind + ".json" }

func Keep(kind string, payload []byte) error {
	return disk.Write(filepath.Join(disk.State, payloadFile(kind)), payload, 0o600)
}

// Load leaves value as it is when no such payload is staged.
func Load(kind string, value any) error { return disk.Load(payloadFile(kind), value) }

// DropKeys removes the staged keys of a node that no longer has any. Its active sets keep those that a rollback needs.
func DropKeys() error { return os.RemoveAll(filepath.Join(disk.State, payloadFile("keys"))) }

// Staged returns a group's files. With digests, it refuses any but those. It never returns them without their pool's.
func Staged(group string, digests Digests) (Set, error) {
	set := Set{}
	for _, kind := range []string{"files", "keys"} {
		var payload Payload
		if err := Load(kind, &payload); err != nil {
			return nil, err
		}
		if digests != nil && digests[kind] == "" {
			continue
		} else if digests != nil && disk.Sum(payload.Groups[group]) != digests[kind] {
			return nil, differs("the %s staged for %s are not those that this run sent", kind, group)
		}
		own, err := payload.part(group)
		if err != nil {
			return nil, err
		}
		files, err := own.withPool(group)
		if err != nil {
			return nil, err
		}
		maps.Copy(set, files)
	}
	return set, nil
}

func differs(format string, args ...any) error {
	return &fault.Fault{Code: "stage-differs", Seen: fmt.Sprintf(format, args...),
		Cause: "something changed " + disk.State + "/staged, or the disk was put back to an earlier state",
		Fix:   "if the last `pulumi up` did not finish, run it again; else run `kubewright repair " + disk.NodeName() + "`"}
}
