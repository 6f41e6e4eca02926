package nft

import (
	"os"
	"path/filepath"
	"testing"
)

// standIn is the only nft on the PATH. It runs this shell text first, with its run's number in $run, and then acts on
// a table that is a file. It returns that file.
func standIn(t *testing.T, first string) string {
	folder := t.TempDir()
	t.Setenv("PATH", folder)
	for name, content := range map[string]string{"table": "rules", "runs": "0\n", "nft": `#!/bin/sh
cd "${0%/*}"
read -r run <runs
run=$((run + 1))
echo $run >runs
` + first + `
while read -r line; do
	case $line in "delete table ip t") : >table ;; esac
done
`} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(folder, "table")
}

func TestRemoveTakesOnlyARefusalForNoSuchTable(t *testing.T) {
	for _, each := range []struct {
		what, first     string
		removed, failed bool
	}{
		{"undisturbed", "", true, false},
		{"the listing gets SIGTERM", "[ $run != 1 ] || kill -TERM $$", true, false},
		{"the removal gets SIGTERM", "[ $run != 2 ] || kill -TERM $$", true, false},
		{"every run gets SIGTERM", "kill -TERM $$", false, true},
		{"the listing is killed", "kill -KILL $$", false, true},
		{"no such table", "exit 1", false, false},
	} {
		table := standIn(t, each.first)
		err := (&Table{Name: "ip t"}).Remove(t.Context())
		if left, _ := os.ReadFile(table); (len(left) == 0) != each.removed || (err != nil) != each.failed {
			t.Errorf("%s: the table holds %q, with the error %v", each.what, left, err)
		}
	}
}

func TestWithoutNftThereIsNothingToRemove(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if err := (&Table{Name: "ip t"}).Remove(t.Context()); err != nil {
		t.Error(err)
	}
}
