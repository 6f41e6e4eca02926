// Package receive takes binaries and images from a neighbour or the operator's machine, and only those that are missing.
package receive

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/host"
	"kubewright.invalid/agent/internal/relay"
	"kubewright.invalid/agent/internal/systemd"
)

const (
	store = disk.Programs + "/store"
	// shared is read-only, and only machines of the local back end have it. It spares each a copy of its own.
	shared = "/run/kubewright-shared"
)

type blob struct {
	Artifact, Path, SHA256 string
	Mode                   fs.FileMode
	// Size is that of the file, and Sent that of its zstd form.
	Size, Sent int64
	// Shared is set if the operator has put it in the shared folder, and checked its hash there.
	Shared bool
	// Keep is set if other nodes may fetch it from this one.
	Keep bool
	// Running it with VersionArgs must print Version.
	VersionArgs []string `json:"version_args"`
	Version     string
}

func (b blob) file() string { return filepath.Join(store, b.Artifact, b.Path) }

// Main reads a list of blobs, and answers with the indexes of those it lacks. It answers so again after each neighbour
// that it is told to fetch from. After a null in a neighbour's place, it reads the rest one after another.
func Main(ctx context.Context, _ []string) error {
	input := bufio.NewReaderSize(os.Stdin, 1<<20)
	var blobs []blob
	if err := readLine(input, &blobs); err != nil {
		return err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	missing := []int{}
	for index, b := range blobs {
		if !linkShared(b) && disk.Hash(b.file()) != b.SHA256 {
			missing = append(missing, index)
		}
	}
	for {
		var from *neighbour
		if err := relay.Answer(missing); err != nil {
			return err
		} else if err := readLine(input, &from); err != nil {
			return err
		} else if from == nil {
			break
		}
		missing = from.fetch(ctx, blobs, missing, decoder)
	}
	for _, index := range missing {
		if err := unpack(blobs[index], input, decoder); err != nil {
			return err
		}
	}
	host.LabelPrograms(ctx)
	for _, b := range blobs {
		if err := checkVersion(ctx, b); err != nil {
			return err
		}
	}
	return prune(blobs)
}

func linkShared(b blob) bool {
	source := filepath.Join(shared, b.SHA256, filepath.Base(b.Path))
	return b.Shared && disk.Exists(source) && disk.Link(b.file(), source) == nil
}

type watched struct {
	io.Reader
	failed bool
}

func (w *watched) Read(buffer []byte) (int, error) {
	count, err := w.Reader.Read(buffer)
	w.failed = w.failed || (err != nil && err != io.EOF)
	return count, err
}

func unpack(b blob, input io.Reader, decoder *zstd.Decoder) error {
	fault.Log("receive %s", b.file())
	plain := &watched{Reader: decoder}
	err := keeping(b, io.LimitReader(input, b.Sent), func(compressed io.Reader) error {
		return cmp.Or(decoder.Reset(compressed), disk.Stream(b.file(), plain, b.Mode, b.SHA256))
	})
	if plain.failed || errors.Is(err, disk.ErrMismatch) {
		return &fault.Fault{Code: "artifact-damaged", Seen: fmt.Sprintf("%s/%s arrived damaged (%v); what runs here is unchanged", b.Artifact, b.Path, err),
			Cause: "the copy in the operator's cache is damaged, or the connection broke", Fix: "run `pulumi up` again, which gets it afresh",
			Artifact: b.Artifact}
	} else if err != nil {
		return disk.Unwritable(b.file(), err)
	}
	return nil
}

func checkVersion(ctx context.Context, b blob) error {
	if b.VersionArgs == nil {
		return nil
	}
	said, err := systemd.Run(ctx, b.file(), b.VersionArgs...)
	if err == nil && strings.Contains(said, b.Version) {
		return nil
	}
	if err != nil {
		said = err.Error()
	}
	return &fault.Fault{Code: "wrong-binary", Seen: fmt.Sprintf("%s does not run as version %s", b.file(), b.Version), Evidence: []string{said},
		Cause: "the artifact is for another version or processor, or the host forbids running it", Fix: "check `artifacts` in the cluster file, and the host's policy for /opt"}
}

// prune keeps what was just asked for and what any active file names, so that there is always a way back.
func prune(blobs []blob) error {
	var wanted strings.Builder
	for _, b := range blobs {
		wanted.WriteString(b.file() + "\n")
	}
	records, _ := filepath.Glob(disk.State + "/active/*.json")
	for _, record := range records {
		text, err := os.ReadFile(record)
		if err != nil {
			return err
		}
		wanted.Write(text)
	}
	entries, _ := os.ReadDir(store)
	for _, entry := range entries {
		folder := filepath.Join(store, entry.Name())
		if !strings.Contains(wanted.String(), folder+"/") && !strings.Contains(wanted.String(), folder+`\"`) {
			fault.Log("remove %s", folder)
			if err := os.RemoveAll(folder); err != nil {
				return err
			}
		}
	}
	return nil
}
