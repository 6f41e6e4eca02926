package stage

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
)

func scratch(t *testing.T) string {
	before := disk.State
	disk.State = t.TempDir()
	t.Cleanup(func() { disk.State = before })
	return t.TempDir()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func text(line string, units ...string) File {
	return File{Lines: []string{line, ""}, Mode: "0640", Units: units}
}

func TestStagedGivesOnlyWhatTheDigestsName(t *testing.T) {
	scratch(t)
	const files, keys = `{"files": {"/a": {"lines": ["x", ""]}}}`, `{"files": {"/k": {"data": "AP8="}}}`
	check(t, Keep("files", []byte(`{"groups": {"node": `+files+`, "etcd": {"files": {"/e": {}}}}}`)))
	check(t, Keep("keys", []byte(`{"groups": {"node": `+keys+`}}`)))
	digests := Digests{"files": disk.Sum([]byte(files)), "keys": disk.Sum([]byte(keys))}
	set, err := Staged("node", digests)
	if err != nil || len(set) != 2 || string(set["/a"].Content()) != "x\n" || string(set["/k"].Content()) != "\x00\xff" {
		t.Errorf("%v, %v", set, err)
	}
	for _, payload := range []string{`{"groups": {"node": {"files": {}}}}`, `{}`} {
		check(t, Keep("keys", []byte(payload)))
		if _, err := Staged("node", digests); err == nil || fault.Of(err).Code != "stage-differs" {
			t.Errorf("%s: %v", payload, err)
		}
	}
}

// These sets have no unit files, so Apply leaves this machine's systemd alone.
func TestApplyWritesHealsAndHandsBack(t *testing.T) {
	root := scratch(t)
	theirs, ours, link := filepath.Join(root, "theirs"), filepath.Join(root, "new/ours"), filepath.Join(root, "link")
	check(t, os.WriteFile(theirs, []byte("before"), 0o600))
	first := Set{theirs: text("a"), ours: text("b"), link: {Link: ours}}
	check(t, Apply(t.Context(), nil, first))
	if got, _ := os.ReadFile(link); string(got) != "b\n" || first.Drifted() != nil {
		t.Fatalf("read %q; drifted: %v", got, first.Drifted())
	}

	check(t, os.Chmod(ours, 0o666))
	check(t, os.WriteFile(theirs, []byte("edited"), 0))
	if got := first.Drifted(); !slices.Equal(got, []string{ours, theirs}) {
		t.Errorf("drifted: %v", got)
	}
	second := Set{ours: text("b")}
	check(t, Apply(t.Context(), first, second))
	if got, _ := os.ReadFile(theirs); string(got) != "before" || disk.Exists(link) || second.Drifted() != nil {
		t.Errorf("read %q; drifted: %v", got, second.Drifted())
	}
}

func TestAUnitRestartsWhileItsFileIsMissingAndOnlyIfTheSetOwnsIt(t *testing.T) {
	config := filepath.Join(scratch(t), "config")
	set := Set{
		UnitFolder + "/kubewright-test.service": text("unit", "kubewright-test.service"),
		config:                                  text("a", "kubewright-test.service", "foreign.service"),
	}
	if got := Restarts(maps.Clone(set), set); !slices.Equal(got, []string{"kubewright-test.service"}) {
		t.Errorf("restarts: %v", got)
	}
}

func TestTheActiveSetIsKept(t *testing.T) {
	scratch(t)
	if set, err := Active("node"); set != nil || err != nil {
		t.Errorf("%v, %v", set, err)
	}
	check(t, SetActive("node", Set{"/a": text("x")}))
	if set, err := Active("node"); err != nil || !set["/a"].same(text("x")) || set["/a"].same(text("y")) {
		t.Errorf("%v, %v", set, err)
	}
}
