package receive

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// spareBytes keeps the copies from taking room that an upgrade's binaries need. Tests change it.
var spareBytes uint64 = 4 << 30

// compressed is where a node keeps the zstd form that it got, which is less than a third to pass on.
func (b blob) compressed() string { return filepath.Join(store, b.Artifact, "."+b.SHA256+".zst") }

// keeping gives `unpack` the input, and keeps what that has read if it succeeds. The copy is only a saving, so it is
// given up at any error, and nothing waits for the disk: whoever fetches it checks the hash.
func keeping(b blob, input io.Reader, unpack func(io.Reader) error) error {
	partial := b.compressed() + ".part"
	if !b.Keep || !hasRoom(filepath.Dir(partial)) {
		return unpack(input)
	}
	file, err := os.Create(partial)
	if err != nil {
		return unpack(input)
	}
	defer os.Remove(partial)
	kept := &forgiving{file: file}
	err = unpack(io.TeeReader(input, kept))
	if file.Close() == nil && err == nil && kept.err == nil {
		_ = os.Rename(partial, b.compressed())
	}
	return err
}

func hasRoom(folder string) bool {
	var found syscall.Statfs_t
	return os.MkdirAll(folder, 0o755) == nil && syscall.Statfs(folder, &found) == nil && found.Bavail*uint64(found.Bsize) >= spareBytes
}

type forgiving struct {
	file *os.File
	err  error
}

func (f *forgiving) Write(data []byte) (int, error) {
	if f.err == nil {
		_, f.err = f.file.Write(data)
	}
	return len(data), nil
}
