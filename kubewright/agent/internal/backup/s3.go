package backup

import (
	"bytes"
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"kubewright.invalid/agent/internal/disk"
)

type bucket struct {
	Endpoint, Bucket, Region string
	// Folder is the user's folder and this node's name, and ends in a slash. See prefix.
	Folder string
	// Environment holds the proxy and the private CAs, for scheduled and ordered snapshots alike.
	Environment map[string]string
	login       aws.Credentials
}

type object struct {
	Key  string
	Size int64
}

func (b *bucket) logIn() error {
	for name, value := range b.Environment {
		_ = os.Setenv(name, value)
	}
	return disk.LoadFile(loginFile, &b.login)
}

// prefix puts etcd's cluster token before the node's name. The token is the cluster's id, with a new suffix after each
// restore, so neither a cluster of the same name nor one built from a backup prunes its predecessor's snapshots.
func (b *bucket) prefix(token string) string {
	folder, node := filepath.Split(strings.TrimSuffix(b.Folder, "/"))
	return folder + token + "/" + node + "/"
}

// putState stores the encrypted state beside the members' folders. None is ever pruned: they are small and few.
func (b *bucket) putState(ctx context.Context, token, name string, state []byte) error {
	key := filepath.Join(b.prefix(token), "..", name)
	_, err := b.call(ctx, http.MethodPut, key, nil, io.NewSectionReader(bytes.NewReader(state), 0, int64(len(state))), disk.Sum(state))
	return err
}

// keep uploads the file, sees that the bucket lists it whole, and only then removes older ones.
func (b *bucket) keep(ctx context.Context, token, path, occasion string, count int) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	sent := object{b.prefix(token) + filepath.Base(path), info.Size()}
	if _, err := b.call(ctx, http.MethodPut, sent.Key, nil, io.NewSectionReader(file, 0, sent.Size), disk.Hash(path)); err != nil {
		return err
	}
	listing, err := b.call(ctx, http.MethodGet, "", url.Values{"list-type": {"2"}, "prefix": {b.prefix(token) + occasion}}, nil, disk.Sum(nil))
	if err != nil {
		return err
	}
	var listed struct{ Contents []object }
	if err := xml.Unmarshal(listing, &listed); err != nil {
		return err
	}
	if !slices.Contains(listed.Contents, sent) {
		return fmt.Errorf("the bucket does not list %s with %d bytes", sent.Key, sent.Size)
	}
	var keys []string
	for _, each := range listed.Contents {
		keys = append(keys, each.Key)
	}
	for _, key := range surplus(keys, sent.Key, count) {
		if _, err := b.call(ctx, http.MethodDelete, key, nil, nil, disk.Sum(nil)); err != nil {
			return err
		}
	}
	return nil
}

// call signs the body's hash, so the server refuses a body that arrives damaged.
func (b *bucket) call(ctx context.Context, method, key string, query url.Values, body *io.SectionReader, hash string) ([]byte, error) {
	address := strings.TrimSuffix(strings.TrimSuffix(b.Endpoint, "/")+"/"+b.Bucket+"/"+key, "/")
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = query.Encode()
	if body != nil {
		request.Body, request.ContentLength = io.NopCloser(body), body.Size()
	}
	request.Header.Set("X-Amz-Content-Sha256", hash)
	unescaped := func(options *signer.SignerOptions) { options.DisableURIPathEscaping = true }
	if err := signer.NewSigner(unescaped).SignHTTP(ctx, b.login, request, hash, "s3", b.Region, time.Now()); err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		var refusal struct{ Code, Message string }
		_ = xml.Unmarshal(answer, &refusal)
		err = fmt.Errorf("%s %s: %s %s %s", method, address, response.Status, refusal.Code, refusal.Message)
	}
	return answer, err
}
