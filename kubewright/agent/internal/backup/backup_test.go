package backup

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func write(t *testing.T, folder, name string) string {
	path := filepath.Join(folder, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(name), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestHandedOverSnapshotsGoOneByOne(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"scheduled-2.db", "scheduled-4.db", "from-a/scheduled-1.db", "from-a/scheduled-3.db", "from-a/scheduled-5.db", "from-a/manual-0.db"} {
		write(t, folder, name)
	}
	for index, want := range []string{
		"from-a/manual-0 from-a/scheduled-3 from-a/scheduled-5 scheduled-2 scheduled-4 scheduled-6",
		"from-a/manual-0 from-a/scheduled-5 scheduled-4 scheduled-6 scheduled-7",
		"from-a/manual-0 scheduled-6 scheduled-7 scheduled-8",
	} {
		write(t, folder, fmt.Sprintf("scheduled-%d.db", 6+index))
		if err := prune(folder, "scheduled-", "", 3); err != nil {
			t.Fatal(err)
		}
		theirs, _ := filepath.Glob(folder + "/*/*.db")
		own, _ := filepath.Glob(folder + "/*.db")
		if got := strings.NewReplacer(folder+"/", "", ".db", "").Replace(strings.Join(append(theirs, own...), " ")); got != want {
			t.Errorf("after snapshot %d: %s, want %s", 6+index, got, want)
		}
	}
}
