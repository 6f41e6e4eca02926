package disk

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func scratch(t *testing.T) {
	before := State
	State = t.TempDir()
	t.Cleanup(func() { State = before })
	t.Chdir(t.TempDir())
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// snapshot has the mode and the content or target of all that is in the working directory.
func snapshot(t *testing.T) map[string]string {
	found := map[string]string{}
	check(t, filepath.Walk(".", func(path string, info fs.FileInfo, err error) error {
		if err == nil && path != "." {
			content, _ := os.ReadFile(path)
			if target, err := os.Readlink(path); err == nil {
				content = []byte(target)
			}
			found[path] = info.Mode().String() + " " + string(content)
		}
		return err
	}))
	return found
}

func expect(t *testing.T, want map[string]string) {
	t.Helper()
	if got := snapshot(t); !maps.Equal(got, want) {
		t.Errorf("the disk holds %q, not %q", got, want)
	}
}

func TestAFileIsWholeOrAsItWas(t *testing.T) {
	scratch(t)
	check(t, os.WriteFile(partialOf("file"), []byte("left by a killed step"), 0o600), Write("file", []byte("old"), 0o666))
	if err := Stream("file", strings.NewReader("wrong"), 0o600, Sum([]byte("new"))); !errors.Is(err, ErrMismatch) {
		t.Error(err)
	}
	broken := io.MultiReader(strings.NewReader("ne"), iotest.ErrReader(io.ErrClosedPipe))
	if err := Stream("file", broken, 0o600, Sum([]byte("new"))); !errors.Is(err, io.ErrClosedPipe) {
		t.Error(err)
	}
	expect(t, map[string]string{"file": "-rw-rw-rw- old"})
}

func TestWriteReplacesALinkAndNotItsTarget(t *testing.T) {
	scratch(t)
	check(t, Write("target", []byte("theirs"), 0o644), Link("file", "target"), Write("file", []byte("ours"), 0o600))
	expect(t, map[string]string{"target": "-rw-r--r-- theirs", "file": "-rw------- ours"})
}

func TestReleaseAllHandsBackWhatWasThere(t *testing.T) {
	scratch(t)
	check(t, Write("file", []byte("theirs"), 0o640), Write("empty", nil, 0o644), Link("link", "nowhere"), os.Mkdir("folder", 0o700))
	before := snapshot(t)
	for range 2 { // The second claim must not take kubewright's own files for the originals.
		for _, path := range []string{"file", "empty", "link", "folder/new", "a/b/one", "a/b/two"} {
			check(t, Claim(path), Write(path, []byte("ours"), 0o600))
		}
	}
	check(t, Claim("never-written"), ReleaseAll(), ReleaseAll())
	expect(t, before)
}

func TestOthersFilesStay(t *testing.T) {
	scratch(t)
	check(t, Claim("new/ours"), Write("new/ours", nil, 0o600), Write("new/theirs", nil, 0o600))
	check(t, Release("new/theirs"), ReleaseAll())
	if Exists("new/ours") || !Exists("new/theirs") {
		t.Errorf("the disk holds %q", snapshot(t))
	}
}

func TestDamagedOriginalFileBackupsAreNotTakenForNone(t *testing.T) {
	scratch(t)
	check(t, os.WriteFile(filepath.Join(State, "ledger.json"), []byte("{"), 0o600))
	if Claim("file") == nil || ReleaseAll() == nil {
		t.Error("no error")
	}
}
