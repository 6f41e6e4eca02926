package steps

import (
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
	"time"

	"kubewright.invalid/agent/internal/backup"
	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
)

const (
	backupSettings = "/etc/kubewright/backups.json"
	older, old     = backup.Folder + "/scheduled-19980101T000000.000Z.db", backup.Folder + "/scheduled-19990101T000000.000Z.db"
)

// backedUp is a member that has as many scheduled snapshots as it keeps.
func (n *node) backedUp() {
	n.write(map[string]string{wal: "data", started: "token", backupSettings: `{"keep": 2}`, older: "older", old: "old"})
}

func (n *node) backUp() (file string, err error) {
	answer, err := n.step(backup.Main, nil, "scheduled")
	return strings.Trim(strings.TrimPrefix(answer, "kubewright: "), `"`), err
}

func TestABackupPrunesOnlyItsOwnOccasionAndAbandonedDrafts(t *testing.T) {
	confined(t, func(n *node) {
		n.backedUp()
		manual, handedOver := backup.Folder+"/manual-1997.db", backup.Folder+"/from-b/scheduled-1997.db"
		abandoned, running := backup.Folder+"/manual-1.db.unverified.part", backup.Folder+"/manual-2.db.unverified.part"
		n.write(map[string]string{manual: "manual", handedOver: "b's", abandoned: "half", running: "half"})
		n.check(os.Chtimes(abandoned, time.Time{}, time.Now().Add(-time.Hour)))
		file, err := n.backUp()
		n.check(err)
		n.holds(map[string]string{file: sealed("data"), old: "old", older: "", manual: "manual", handedOver: "", abandoned: "", running: "half"})
	})
}

func TestAnUnsoundSnapshotIsNotKeptAndCostsNoOlderOne(t *testing.T) {
	confined(t, func(n *node) {
		n.backedUp()
		saves := func(content string) func() {
			return func() {
				n.instead["etcdctl snapshot save"] = func(args []string) (string, error) { return "", os.WriteFile(args[3], []byte(content), 0o600) }
			}
		}
		for what, arrange := range map[string]func(){
			"no quorum":     func() { n.down = []string{"a"} },
			"etcdctl fails": func() { n.instead["etcdctl"] = fails },
			"no database":   func() { n.instead["etcdutl snapshot status"] = fails },
			"empty":         saves(""),
			"cut short":     saves(sealed("data")[:34]),
			"damaged":       saves("D" + sealed("data")[1:]),
		} {
			n.Log(what)
			clear(n.instead)
			n.down = nil
			arrange()
			_, err := n.backUp()
			n.refused(err, "backup-failed")
			if left, _ := filepath.Glob(backup.Folder + "/*"); !slices.Equal(left, []string{older, old}) {
				n.Fatalf("left: %q", left)
			}
		}
	})
}

func TestANodeThatIsNoMemberTakesNoSnapshot(t *testing.T) {
	confined(t, func(n *node) {
		// A learner has data before it has started.
		n.write(map[string]string{wal: "data"})
		if file, err := n.backUp(); file != "null" || err != nil {
			n.Errorf("%s, %v", file, err)
		}
		n.changed()
	})
}

type bucket struct {
	url     string
	objects map[string]string
	// refuses is a method that gets a 403.
	refuses   string
	truncates bool
}

func (n *node) bucket(objects map[string]string) *bucket {
	b := &bucket{objects: objects}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n.Lock()
		defer n.Unlock()
		body, _ := io.ReadAll(r.Body)
		signed := strings.Contains(r.Header.Get("Authorization"), "Credential=key-id/") && r.Header.Get("X-Amz-Content-Sha256") == disk.Sum(body)
		switch key := strings.TrimPrefix(r.URL.Path, "/etcd/"); {
		case !signed || r.Method == b.refuses:
			w.WriteHeader(http.StatusForbidden)
		case r.Method == http.MethodPut && b.truncates:
			objects[key] = string(body[1:])
		case r.Method == http.MethodPut:
			objects[key] = string(body)
		case r.Method == http.MethodDelete:
			delete(objects, key)
			w.WriteHeader(http.StatusNoContent)
		default:
			fmt.Fprint(w, "<ListBucketResult>")
			for key, content := range objects {
				if strings.HasPrefix(key, r.URL.Query().Get("prefix")) {
					fmt.Fprintf(w, "<Contents><Key>%s</Key><Size>%d</Size></Contents>", key, len(content))
				}
			}
			fmt.Fprint(w, "</ListBucketResult>")
		}
	}))
	b.url = server.URL
	n.write(map[string]string{
		backupSettings:                       `{"keep": 1, "s3": {"endpoint": "` + server.URL + `", "bucket": "etcd", "region": "here", "folder": "prod/a/"}}`,
		"/etc/kubewright/backups-login.json": `{"AccessKeyID": "key-id", "SecretAccessKey": "secret"}`,
	})
	return b
}

func TestAnUploadPrunesOnlyThisMembersSeries(t *testing.T) {
	confined(t, func(n *node) {
		n.backedUp()
		want := map[string]string{"prod/token/a/manual-1.db": "x", "prod/token/a2/scheduled-1.db": "x", "prod/token/1.state.json": "x", "prod/other/a/scheduled-1.db": "x"}
		b := n.bucket(maps.Clone(want))
		b.objects["prod/token/a/scheduled-1.db"] = "x"
		file, err := n.backUp()
		n.check(err)
		if want["prod/token/a/"+filepath.Base(file)] = sealed("data"); !maps.Equal(b.objects, want) {
			n.Errorf("the bucket holds %q", b.objects)
		}
	})
}

func TestAFailedUploadPrunesNothingInTheBucketAndLeavesTheSnapshotOnTheNode(t *testing.T) {
	confined(t, func(n *node) {
		n.backedUp()
		const earlier = "prod/token/a/scheduled-1.db"
		for _, each := range []bucket{{refuses: http.MethodPut}, {refuses: http.MethodGet}, {refuses: http.MethodDelete}, {truncates: true}} {
			b := n.bucket(map[string]string{earlier: "x"})
			b.refuses, b.truncates = each.refuses, each.truncates
			n.check(os.RemoveAll(backup.Folder))
			_, err := n.backUp()
			n.refused(err, "backup-not-stored")
			if left, _ := filepath.Glob(backup.Folder + "/*.db"); len(left) != 1 || fault.Of(err).Artifact != left[0] || b.objects[earlier] != "x" {
				n.Errorf("%+v: the node has %q, and the bucket %q", each, left, b.objects)
			}
		}
	})
}

func TestAnUploadGoesThroughTheProxyOfItsSettings(t *testing.T) {
	confined(t, func(n *node) {
		n.backedUp()
		b := n.bucket(map[string]string{})
		n.write(map[string]string{backupSettings: `{"s3": {"endpoint": "http://s3.invalid", "bucket": "etcd", "region": "here", "folder": "prod/a/",
			"environment": {"HTTP_PROXY": "` + b.url + `"}}}`})
		if _, err := n.backUp(); err != nil || len(b.objects) != 1 {
			n.Errorf("%v, and the bucket holds %q", err, b.objects)
		}
	})
}

func TestTheStateLiesBesideTheMembersFolders(t *testing.T) {
	confined(t, func(n *node) {
		n.backedUp()
		b := n.bucket(map[string]string{})
		b.refuses = http.MethodPut
		_, err := n.step(backup.State, "state")
		n.refused(err, "backup-not-stored")
		b.refuses = ""
		_, err = n.step(backup.State, "state")
		n.check(err)
		keys := slices.Collect(maps.Keys(b.objects))
		if len(keys) != 1 || filepath.Dir(keys[0]) != "prod/token" || !strings.HasSuffix(keys[0], ".state.json") || b.objects[keys[0]] != `"state"` {
			n.Errorf("the bucket holds %q", b.objects)
		}
	})
}

func TestABackupKeepsItsOwnSnapshotAfterTheClockWentBack(t *testing.T) {
	confined(t, func(n *node) {
		n.backedUp()
		n.write(map[string]string{backup.Folder + "/scheduled-29980101T000000.000Z.db": "x", backup.Folder + "/scheduled-29990101T000000.000Z.db": "x"})
		file, err := n.backUp()
		n.check(err)
		n.holds(map[string]string{file: sealed("data")})
	})
}
