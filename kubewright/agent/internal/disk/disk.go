// Package disk writes files so that they are whole or absent, and checks that they are there.
package disk

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"kubewright.invalid/agent/internal/fault"
)

const (
	Programs = "/opt/kubewright"
	Bin      = Programs + "/bin"
	PKI      = "/etc/kubernetes/pki"
)

// State is a variable for the tests' sake.
var State = "/var/lib/kubewright"

// First contact writes these files in State. Nodes that exist have them under these names.
const (
	NameFile      = "name"
	ClusterIDFile = "owner"
	// DiskIDFile tells this installation of the machine from any other.
	DiskIDFile = "mark"
	// SurveyFile lists what the host had before kubewright.
	SurveyFile = "found"
)

// Fact reads one of the small files in State.
func Fact(name string) string {
	text, _ := os.ReadFile(filepath.Join(State, name))
	return strings.TrimSpace(string(text))
}

func NodeName() string {
	if name := Fact(NameFile); name != "" {
		return name
	}
	name, _ := os.Hostname()
	return name
}

func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Hash is empty for a file that cannot be read.
func Hash(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func Sum(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// ErrMismatch means that what was written is not what was meant.
var ErrMismatch = errors.New("its hash is not the expected one")

func Write(path string, content []byte, mode fs.FileMode) error {
	return WriteAll(Entry{Path: path, Content: content, Mode: mode})
}

// Stream replaces path, unless what reached the disk has another hash than want.
func Stream(path string, content io.Reader, mode fs.FileMode, want string) error {
	defer os.Remove(partialOf(path))
	if err := draft(path, content, mode, want); err != nil {
		return err
	}
	return commit(path)
}

// Entry is a file's content and mode, or a symbolic Link.
type Entry struct {
	Path, Link string
	Content    []byte
	Mode       fs.FileMode
}

// WriteAll replaces none of the files until all are on the disk, so that a full disk cannot part a key from its certificate.
func WriteAll(entries ...Entry) error {
	var paths []string
	for _, entry := range entries {
		paths = append(paths, entry.Path)
		defer os.Remove(partialOf(entry.Path))
		if err := entry.draft(); err != nil {
			return Unwritable(entry.Path, err)
		}
	}
	if err := commit(paths...); err != nil {
		return Unwritable(strings.Join(paths, ", "), err)
	}
	return nil
}

func Link(path, target string) error { return WriteAll(Entry{Path: path, Link: target}) }

func (e Entry) draft() error {
	if info, err := os.Lstat(e.Path); err == nil && info.IsDir() {
		return syscall.EISDIR
	}
	if e.Link == "" {
		return draft(e.Path, bytes.NewReader(e.Content), e.Mode, Sum(e.Content))
	}
	_ = os.Remove(partialOf(e.Path))
	return errors.Join(os.MkdirAll(filepath.Dir(e.Path), 0o755), os.Symlink(e.Link, partialOf(e.Path)))
}

func draft(path string, content io.Reader, mode fs.FileMode, want string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	partial := partialOf(path)
	_ = os.Remove(partial)
	file, err := os.OpenFile(partial, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	if Hash(partial) != want {
		return ErrMismatch
	}
	return nil
}

func partialOf(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".part")
}

// commit waits for the disk only after the last rename, so that nothing slow comes between two of them.
func commit(paths ...string) error {
	folders := map[string]bool{}
	for _, path := range paths {
		if err := os.Rename(partialOf(path), path); err != nil {
			return err
		}
		folders[filepath.Dir(path)] = true
	}
	for name := range folders {
		folder, err := os.Open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(folder.Sync(), folder.Close()); err != nil {
			return err
		}
	}
	return nil
}

func Unwritable(path string, err error) error {
	return &fault.Fault{Code: "write-failed", Seen: fmt.Sprintf("cannot write %s: %v", path, err),
		Cause: "the file system is full or read-only, or something else holds that path",
		Fix:   "free the space or the path, then run `pulumi up` again"}
}

// Load leaves value as it is when there is no such file.
func Load(name string, value any) error { return LoadFile(filepath.Join(State, name), value) }

func LoadFile(path string, value any) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}

func Save(name string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return Write(filepath.Join(State, name), text, 0o600)
}

// Lock lets one step at a time change this node. It is held until the process ends.
func Lock(ctx context.Context) error {
	lock, err := syscall.Open("/run/kubewright.lock", syscall.O_CREAT|syscall.O_RDWR|syscall.O_CLOEXEC, 0o600)
	if err != nil {
		return fmt.Errorf("steps run as root: %w", err)
	}
	for syscall.Flock(lock, syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		select {
		case <-ctx.Done():
			return errors.New("another step is still running on this node")
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}
