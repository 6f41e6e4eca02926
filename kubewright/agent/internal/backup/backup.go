// Package backup takes verified etcd snapshots, and keeps the newest on the node and in S3-compatible storage.
package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/etcd"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/relay"
	"kubewright.invalid/agent/internal/systemd"
)

const (
	Unit         = "kubewright-backup.service"
	Folder       = "/var/lib/kubewright/backups"
	settingsFile = "/etc/kubewright/backups.json"
	loginFile    = "/etc/kubewright/backups-login.json"
	bucketFix    = "check `backups.s3` and its keys, and `trusted_cas` if the server's CA is private"
	deadline     = 25 * time.Minute
)

type settings struct {
	Keep int
	S3   *bucket
}

// Main takes one snapshot. Its argument is the occasion, such as "scheduled"; each occasion has its own retention.
func Main(ctx context.Context, args []string) error {
	if len(args) != 1 || filepath.Base(args[0]) != args[0] {
		return errors.New("usage: backup OCCASION")
	}
	if !etcd.HasData() || etcd.ClusterToken() == "" {
		return relay.Answer(nil)
	}
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	wanted := settings{}
	if err := disk.LoadFile(settingsFile, &wanted); err != nil {
		return err
	}
	occasion := args[0] + "-"
	file := filepath.Join(Folder, occasion+now()+".db")
	if err := save(ctx, file); err != nil {
		return notTaken(err)
	}
	if err := prune(Folder, occasion, filepath.Base(file), wanted.Keep); err != nil {
		return err
	}
	if wanted.S3 != nil {
		err := wanted.S3.logIn()
		if err == nil {
			err = wanted.S3.keep(ctx, etcd.ClusterToken(), file, occasion, wanted.Keep)
		}
		if err != nil {
			return &fault.Fault{Code: "backup-not-stored", Seen: fmt.Sprintf("%s is on this node, but not in the bucket %s", file, wanted.S3.Bucket),
				Evidence: []string{err.Error()}, Fix: bucketFix, Artifact: file}
		}
	}
	return relay.Answer(file)
}

// Once takes a snapshot for an occasion that has none yet, and keeps it on this node.
func Once(ctx context.Context, occasion string) error {
	if taken, _ := filepath.Glob(filepath.Join(Folder, occasion+"-*.db")); len(taken) > 0 {
		return nil
	}
	if err := save(ctx, filepath.Join(Folder, occasion+"-"+now()+".db")); err != nil {
		return notTaken(err)
	}
	return nil
}

func notTaken(err error) error {
	return &fault.Fault{Code: "backup-failed", Seen: "no snapshot could be taken", Evidence: []string{err.Error()},
		Cause: "etcd has no quorum, or " + Folder + " is full", Fix: "run `kubewright doctor`"}
}

func now() string { return time.Now().UTC().Format("20060102T150405.000Z") }

// State passes the stack's encrypted state from stdin to the bucket. It never touches this node's disk.
func State(ctx context.Context, _ []string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	wanted := settings{}
	if err := disk.LoadFile(settingsFile, &wanted); err != nil {
		return err
	}
	if wanted.S3 == nil || etcd.ClusterToken() == "" {
		return errors.New("this node has no bucket, or is no etcd member")
	}
	state, err := io.ReadAll(os.Stdin)
	if err == nil {
		err = wanted.S3.logIn()
	}
	if err == nil {
		err = wanted.S3.putState(ctx, etcd.ClusterToken(), now()+".state.json", state)
	}
	if err != nil {
		return &fault.Fault{Code: "backup-not-stored", Seen: "the encrypted state is not in the bucket " + wanted.S3.Bucket,
			Evidence: []string{err.Error()}, Fix: bucketFix}
	}
	return nil
}

// prune keeps the newest of an occasion. Those that a leaving member handed over go one by one, as they would have
// on that member: this one's later snapshots continue their series.
func prune(folder, occasion, taken string, keep int) error {
	series := func(folder string) (names []string) {
		paths, _ := filepath.Glob(filepath.Join(folder, occasion+"*.db"))
		for _, path := range paths {
			names = append(names, filepath.Base(path))
		}
		return names
	}
	own := series(folder)
	handedOver, _ := filepath.Glob(filepath.Join(folder, "from-*"))
	for _, each := range append(handedOver, folder) {
		names := series(each)
		if len(names) == 0 {
			continue
		}
		later := slices.DeleteFunc(slices.Clone(own), func(name string) bool { return name <= slices.Max(names) })
		for _, old := range surplus(slices.Concat(names, later), taken, keep) {
			if err := os.Remove(filepath.Join(each, old)); err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

// surplus returns all but the newest. Names sort by time, but a clock that went back must not cost the one just taken.
func surplus(names []string, taken string, keep int) []string {
	oldest := slices.Sorted(slices.Values(names))[:max(0, len(names)-max(keep, 1))]
	return slices.DeleteFunc(oldest, func(name string) bool { return name == taken })
}

// save makes the file appear only when it is whole and sound.
func save(ctx context.Context, file string) error {
	// A member that is cut off would hand out old data.
	if err := etcd.Healthy(ctx); err != nil {
		return err
	}
	if err := os.MkdirAll(Folder, 0o700); err != nil {
		return err
	}
	abandoned, _ := filepath.Glob(filepath.Join(Folder, "*.unverified*"))
	for _, path := range abandoned {
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > deadline {
			_ = os.Remove(path)
		}
	}
	draft := file + ".unverified"
	defer os.Remove(draft)
	if _, err := etcd.Ctl(ctx, []string{etcd.Local}, "snapshot", "save", draft); err != nil {
		return err
	}
	if err := verify(draft); err != nil {
		return err
	}
	if _, err := systemd.Run(ctx, disk.Bin+"/etcdutl", "snapshot", "status", draft); err != nil {
		return err
	}
	return os.Rename(draft, file)
}

// verify checks the hash that etcd puts at a snapshot's end.
func verify(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	sum := sha256.New()
	if _, err := io.CopyN(sum, file, max(0, info.Size()-sha256.Size)); err != nil {
		return err
	}
	if ending, err := io.ReadAll(file); err != nil || !bytes.Equal(ending, sum.Sum(nil)) {
		return errors.Join(err, errors.New("the snapshot does not match its own hash"))
	}
	return nil
}
