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

// Fact reads one of the small files that first contact wrote.
func Fact(name string) string {
	text, _ := os.ReadFile(filepath.Join(State, name))
	return strings.TrimSpace(string(text))
}

func NodeName() string {
	if name := Fact("name"); name != "" {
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
	if err := Stream(path, bytes.NewReader(content), mode, Sum(content)); err != nil {
		return Unwritable(path, err)
	}
	return nil
}

// Stream replaces path, unless what reached the disk has another hash than want.
func Stream(path string, content io.Reader, mode fs.FileMode, want string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	partial := partialOf(path)
	_ = os.Remove(partial)
	defer os.Remove(partial)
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
	return commit(partial, path)
}

func Link(path, target string) error {
	partial := partialOf(path)
	_ = os.Remove(partial)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.Symlink(target, partial), commit(partial, path)); err != nil {
		return Unwritable(path, err)
	}
	return nil
}

func partialOf(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".part")
}

func commit(partial, path string) error {
	if err := os.Rename(partial, path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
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
