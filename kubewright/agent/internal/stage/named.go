package stage

import (
	"maps"
	"os"
	"path/filepath"

	"kubewright.invalid/agent/internal/disk"
)

// namedFlags is the folder with a file for each of the host's own units that is owed a restart.
const namedFlags = "named"

// needed is what such a file holds if the unit must exist. One that only earlier files named may have gone with them.
const needed = "needed"

// flagNamed notes the units that the changing files name, before and after: a rollback must reach them too.
func flagNamed(from, to Set) error {
	earlier, now := map[string]string{}, map[string]string{}
	for _, path := range Changed(from, to) {
		if file := from[path]; file.Owner == "" {
			for _, unit := range file.Restart {
				earlier[unit] = ""
			}
		}
		if file := to[path]; file.Owner == "" {
			for _, unit := range file.Restart {
				now[unit] = needed
			}
		}
	}
	maps.Copy(earlier, now)
	for unit, content := range earlier {
		if err := disk.Write(filepath.Join(disk.State, namedFlags, unit), []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// Named is a unit of the host's that a changed file names.
type Named struct {
	Unit   string
	Needed bool
}

// Owed lists those that are still to be restarted, also by a step that was killed.
func Owed() (owed []Named) {
	flags, _ := os.ReadDir(filepath.Join(disk.State, namedFlags))
	for _, flag := range flags {
		owed = append(owed, Named{flag.Name(), disk.Fact(filepath.Join(namedFlags, flag.Name())) == needed})
	}
	return owed
}

func (n Named) Done() error { return os.RemoveAll(filepath.Join(disk.State, namedFlags, n.Unit)) }
