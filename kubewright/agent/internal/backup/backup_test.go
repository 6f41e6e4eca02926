package backup

import (
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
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

// storage is a bucket named etcd.
func storage(t *testing.T, objects map[string]int64) *bucket {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch key := strings.TrimPrefix(r.URL.Path, "/etcd/"); r.Method {
		case http.MethodPut:
			objects[key], _ = io.Copy(io.Discard, r.Body)
		case http.MethodDelete:
			delete(objects, key)
		default:
			type listing struct{ Contents []object }
			var found listing
			for key, size := range objects {
				if strings.HasPrefix(key, r.URL.Query().Get("prefix")) {
					found.Contents = append(found.Contents, object{key, size})
				}
			}
			_ = xml.NewEncoder(w).Encode(found)
		}
	}))
	t.Cleanup(server.Close)
	return &bucket{Endpoint: server.URL, Bucket: "etcd", Region: "here", Folder: "team/prod/control-1/"}
}

func TestAClusterPrunesOnlyItsOwnSnapshots(t *testing.T) {
	objects := map[string]int64{"team/prod/control-1/scheduled-0.db": 1}
	b := storage(t, objects)
	// A cluster, the same one after a restore, and another of its name.
	for index, token := range []string{"aaaa", "aaaa", "aaaa-01", "bbbb", "bbbb"} {
		if err := b.keep(t.Context(), token, write(t, t.TempDir(), fmt.Sprintf("scheduled-%d.db", index+1)), "scheduled-", 1); err != nil {
			t.Fatal(err)
		}
	}
	want := []string{"team/prod/aaaa-01/control-1/scheduled-3.db", "team/prod/aaaa/control-1/scheduled-2.db",
		"team/prod/bbbb/control-1/scheduled-5.db", "team/prod/control-1/scheduled-0.db"}
	if got := slices.Sorted(maps.Keys(objects)); !slices.Equal(got, want) {
		t.Errorf("the bucket holds %q", got)
	}
}
