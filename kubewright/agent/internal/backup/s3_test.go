package backup

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"kubewright.invalid/agent/internal/disk"
)

var keys = login{"key-id", "secret"}

// signed checks a request's signature as a server would, without minio-go.
func signed(r *http.Request) bool {
	parts := regexp.MustCompile(`Credential=key-id/(\d+/here/s3/aws4_request), ?SignedHeaders=(.+), ?Signature=(.+)`).FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		return false
	}
	r.Header.Set("Host", r.Host)
	canonical := []string{r.Method, r.URL.EscapedPath(), r.URL.Query().Encode()}
	for name := range strings.SplitSeq(parts[2], ";") {
		canonical = append(canonical, name+":"+r.Header.Get(name))
	}
	digest := disk.Sum([]byte(strings.Join(append(canonical, "", parts[2], r.Header.Get("X-Amz-Content-Sha256")), "\n")))
	sum := []byte("AWS4" + keys.SecretAccessKey)
	for _, text := range append(strings.Split(parts[1], "/"), strings.Join([]string{"AWS4-HMAC-SHA256", r.Header.Get("X-Amz-Date"), parts[1], digest}, "\n")) {
		mac := hmac.New(sha256.New, sum)
		mac.Write([]byte(text))
		sum = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", sum) == parts[3]
}

// serve returns the bucket of this name, on a server whose URL ends in path.
func serve(t *testing.T, path, name string, handler http.HandlerFunc) *bucket {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	b := &bucket{Endpoint: server.URL + path, Bucket: name, Region: "here", Folder: "team/prod/control-1/"}
	if err := b.connect(keys); err != nil {
		t.Fatal(err)
	}
	return b
}

// storage is a bucket at root. It takes only plain bodies that come with both their hashes.
func storage(root string, objects map[string]int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		weak := md5.Sum(body)
		switch key, inside := strings.CutPrefix(r.URL.Path, root); {
		case !inside || !signed(r) || r.Header.Get("X-Amz-Content-Sha256") != disk.Sum(body):
			w.WriteHeader(http.StatusForbidden)
		case r.Method == http.MethodPut && r.Header.Get("Content-Md5") == base64.StdEncoding.EncodeToString(weak[:]):
			objects[key] = len(body)
		case r.Method == http.MethodHead && objects[key] > 0:
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			w.Header().Set("Content-Length", fmt.Sprint(objects[key]))
		case r.Method == http.MethodDelete:
			delete(objects, key)
			w.WriteHeader(http.StatusNoContent)
		case r.URL.Query().Get("list-type") == "2":
			fmt.Fprint(w, "<ListBucketResult>")
			for key, size := range objects {
				if strings.HasPrefix(key, r.URL.Query().Get("prefix")) {
					fmt.Fprintf(w, "<Contents><Key>%s</Key><Size>%d</Size></Contents>", key, size)
				}
			}
			fmt.Fprint(w, "</ListBucketResult>")
		default:
			w.WriteHeader(http.StatusBadRequest)
		}
	}
}

func TestAClusterPrunesOnlyItsOwnSnapshots(t *testing.T) {
	objects := map[string]int{"team/prod/control-1/scheduled-0.db": 1}
	b := serve(t, "", "etcd", storage("/etcd/", objects))
	// A cluster, the same one after a restore, and another of its name.
	for index, clusterToken := range []string{"aaaa", "aaaa", "aaaa-01", "bbbb", "bbbb"} {
		if err := b.keep(t.Context(), clusterToken, write(t, t.TempDir(), fmt.Sprintf("scheduled-%d.db", index+1)), "scheduled-", 1); err != nil {
			t.Fatal(err)
		}
	}
	want := []string{"team/prod/aaaa-01/control-1/scheduled-3.db", "team/prod/aaaa/control-1/scheduled-2.db",
		"team/prod/bbbb/control-1/scheduled-5.db", "team/prod/control-1/scheduled-0.db"}
	if got := slices.Sorted(maps.Keys(objects)); !slices.Equal(got, want) {
		t.Errorf("the bucket holds %q", got)
	}
}

func TestAnEndpointMayHaveAPath(t *testing.T) {
	for path, name := range map[string]string{"/storage/s3": "etcd", "/storage": "s3/etcd"} {
		objects := map[string]int{"team/prod/aaaa/control-1/scheduled-0.db": 1}
		b := serve(t, path, name, storage("/storage/s3/etcd/", objects))
		err := b.keep(t.Context(), "aaaa", write(t, t.TempDir(), "scheduled-1.db"), "scheduled-", 1)
		if err != nil || !maps.Equal(objects, map[string]int{"team/prod/aaaa/control-1/scheduled-1.db": 14}) {
			t.Errorf("%s and %s: %v, and the bucket holds %v", path, name, err, objects)
		}
	}
}

type recorder struct{ last *http.Request }

func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	r.last = request
	return nil, io.EOF
}

func TestARequestGoesToTheGivenHost(t *testing.T) {
	var sent recorder
	transport := exactEndpoint{&sent, &url.URL{Host: "given.invalid"}, keys, "here"}
	request := httptest.NewRequest(http.MethodGet, "https://swapped.invalid/etcd/", nil)
	request.Header.Set("X-Amz-Content-Sha256", disk.Sum(nil))
	if _, _ = transport.RoundTrip(request); sent.last.URL.String() != "https://given.invalid/etcd/" || sent.last.Host != "given.invalid" || !signed(sent.last) {
		t.Errorf("%+v", sent.last)
	}
}

func TestAFailureNamesTheServersAnswerAfterFewTries(t *testing.T) {
	for _, each := range []struct {
		status, tries int
		body, want    string
	}{
		{403, 1, "<Error><Code>SignatureDoesNotMatch</Code><Message>Check your key.</Message></Error>", "403 Forbidden SignatureDoesNotMatch Check your key."},
		{502, attempts, "no upstream", "502 Bad Gateway no upstream"},
	} {
		tries := 0
		b := serve(t, "/s3", "etcd", func(w http.ResponseWriter, _ *http.Request) {
			tries++
			w.WriteHeader(each.status)
			fmt.Fprint(w, each.body)
		})
		err := b.putState(t.Context(), "aaaa", "1.state.json", []byte("state"))
		if want := "PUT " + b.Endpoint + "/etcd/team/prod/aaaa/1.state.json: " + each.want; fmt.Sprint(err) != want || tries != each.tries {
			t.Errorf("after %d tries: %v, want %s", tries, err, want)
		}
	}
}

func TestAListingThatLagsIsNoFailure(t *testing.T) {
	objects := map[string]int{}
	b := serve(t, "", "etcd", func(w http.ResponseWriter, r *http.Request) {
		seen := objects
		if r.Method == http.MethodGet {
			seen = nil
		}
		storage("/etcd/", seen)(w, r)
	})
	if err := b.keep(t.Context(), "aaaa", write(t, t.TempDir(), "scheduled-1.db"), "scheduled-", 1); err != nil || len(objects) != 1 {
		t.Errorf("%v, and the bucket holds %v", err, objects)
	}
}

// tests/contract/test_servers.py starts the server, and looks at what it holds afterwards.
func TestARealServerBehindAProxyThatFails(t *testing.T) {
	if os.Getenv("S3_SERVER") == "" {
		t.Skip("S3_SERVER is not set")
	}
	proxy, requests := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: os.Getenv("S3_SERVER")}), 0
	proxy.Transport = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	b := serve(t, "", "etcd", func(w http.ResponseWriter, r *http.Request) {
		switch requests++; requests % 3 {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			proxy.ServeHTTP(w, r)
		}
	})
	b.Region = ""
	if err := b.connect(login{os.Getenv("S3_ID"), os.Getenv("S3_SECRET")}); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"scheduled-1.db", "scheduled-2.db"} {
		if err := b.keep(t.Context(), "aaaa", write(t, t.TempDir(), name), "scheduled-", 1); err != nil {
			t.Fatal(err)
		}
	}
}
