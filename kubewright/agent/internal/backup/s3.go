package backup

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/signer"

	"kubewright.invalid/agent/internal/disk"
)

// A server that is down shows within half a minute. The next snapshot tries again.
const attempts, dialTime = 5, 5 * time.Second

type bucket struct {
	Endpoint, Bucket, Region string
	// Folder is the user's folder and this node's name, and ends in a slash. See prefix.
	Folder string
	// Environment holds the proxy and the private CAs, for scheduled and ordered snapshots alike.
	Environment map[string]string

	client *minio.Core
}

type login struct{ AccessKeyID, SecretAccessKey string }

func (b *bucket) logIn() error {
	for name, value := range b.Environment {
		_ = os.Setenv(name, value)
	}
	var keys login
	if err := disk.LoadFile(loginFile, &keys); err != nil {
		return err
	}
	return b.connect(keys)
}

func (b *bucket) connect(keys login) error {
	endpoint, err := url.Parse(strings.TrimSuffix(b.url(""), "/"+b.name()+"/"))
	if err != nil {
		return err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DialContext = (&net.Dialer{Timeout: dialTime}).DialContext
	// Without a region, minio-go would ask the server for the bucket's.
	region := cmp.Or(b.Region, "us-east-1")
	b.client, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds:        credentials.NewStaticV4(keys.AccessKeyID, keys.SecretAccessKey, ""),
		Secure:       endpoint.Scheme == "https",
		Region:       region,
		BucketLookup: minio.BucketLookupPath,
		MaxRetries:   attempts,
		Transport:    exactEndpoint{transport, endpoint, keys, region},
	})
	return err
}

// name leaves out any folders before the bucket's own name, which count as the endpoint's.
func (b *bucket) name() string { return path.Base(b.Bucket) }

func (b *bucket) url(key string) string {
	return strings.TrimSuffix(b.Endpoint, "/") + "/" + b.Bucket + "/" + key
}

// exactEndpoint sends requests where the cluster file says. minio-go takes no endpoint with a path, and swaps Amazon's
// host names for others, which a proxy may not allow. A signature covers both, so each request is signed again.
type exactEndpoint struct {
	next     http.RoundTripper
	endpoint *url.URL
	keys     login
	region   string
}

func (e exactEndpoint) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	to := request.URL
	to.Path, to.RawPath = e.endpoint.Path+to.Path, e.endpoint.EscapedPath()+to.EscapedPath()
	if to.Hostname() != e.endpoint.Hostname() {
		to.Host, request.Host = e.endpoint.Host, e.endpoint.Host
	}
	return e.next.RoundTrip(signer.SignV4(*request, e.keys.AccessKeyID, e.keys.SecretAccessKey, "", e.region))
}

// prefix puts etcd's cluster token before the node's name. It is the cluster id, with a new suffix after each
// restore, so neither a cluster of the same name nor one built from a backup prunes its predecessor's snapshots.
func (b *bucket) prefix(clusterToken string) string {
	folder, node := path.Split(strings.TrimSuffix(b.Folder, "/"))
	return folder + clusterToken + "/" + node + "/"
}

// putState stores the encrypted state beside the members' folders. None is ever pruned: they are small and few.
func (b *bucket) putState(ctx context.Context, clusterToken, name string, state []byte) error {
	_, err := b.put(ctx, path.Join(b.prefix(clusterToken), "..", name), bytes.NewReader(state))
	return err
}

// keep uploads the file, sees that the bucket has it whole, and only then removes older ones.
func (b *bucket) keep(ctx context.Context, clusterToken, snapshot, occasion string, count int) error {
	file, err := os.Open(snapshot)
	if err != nil {
		return err
	}
	defer file.Close()
	sent := b.prefix(clusterToken) + path.Base(snapshot)
	size, err := b.put(ctx, sent, file)
	if err != nil {
		return err
	}
	sizes := map[string]int64{}
	for object := range b.client.ListObjectsIter(ctx, b.name(), minio.ListObjectsOptions{Prefix: b.prefix(clusterToken) + occasion, Recursive: true}) {
		if object.Err != nil {
			return b.failed(http.MethodGet, "", object.Err)
		}
		sizes[object.Key] = object.Size
	}
	// Swift lists a new object late. It is asked only then, since the keys may have no right to read one.
	if _, listed := sizes[sent]; !listed {
		stored, err := b.client.StatObject(ctx, b.name(), sent, minio.StatObjectOptions{})
		if err != nil {
			return b.failed(http.MethodHead, sent, err)
		}
		sizes[sent] = stored.Size
	}
	if sizes[sent] != size {
		return fmt.Errorf("the bucket has %d bytes of %s, not %d", sizes[sent], sent, size)
	}
	for _, key := range surplus(slices.Collect(maps.Keys(sizes)), sent, count) {
		if err := b.client.RemoveObject(ctx, b.name(), key, minio.RemoveObjectOptions{}); err != nil {
			return b.failed(http.MethodDelete, key, err)
		}
	}
	return nil
}

// put sends both hashes, since some servers check only one, and the server refuses a body that arrives damaged.
func (b *bucket) put(ctx context.Context, key string, body io.ReadSeeker) (size int64, err error) {
	weak, strong := md5.New(), sha256.New()
	if size, err = io.Copy(io.MultiWriter(weak, strong), body); err != nil {
		return 0, err
	}
	if _, err = body.Seek(0, io.SeekStart); err != nil {
		return 0, err
	}
	// The option switches off only the body in signed chunks, which not every server reads.
	_, err = b.client.PutObject(ctx, b.name(), key, body, size, base64.StdEncoding.EncodeToString(weak.Sum(nil)),
		hex.EncodeToString(strong.Sum(nil)), minio.PutObjectOptions{DisableContentSha256: true})
	return size, b.failed(http.MethodPut, key, err)
}

// failed adds the request, and the server's status and code, which minio-go leaves out of its message.
func (b *bucket) failed(method, key string, err error) error {
	if err == nil {
		return nil
	}
	if answer, refused := errors.AsType[minio.ErrorResponse](err); refused {
		status := fmt.Sprintf("%d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
		// For an answer that is not S3's, minio-go gives the status as the code.
		err = errors.New(strings.Join(slices.Compact([]string{status, answer.Code, answer.Message}), " "))
	} else if unanswered, is := errors.AsType[*url.Error](err); is {
		err = unanswered.Err // Its URL lacks the endpoint's path.
	}
	return fmt.Errorf("%s %s: %w", method, strings.TrimSuffix(b.url(key), "/"), err)
}
