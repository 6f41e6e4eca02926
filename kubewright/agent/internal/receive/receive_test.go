package receive

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// packed is a blob whose file lies in a temporary folder, not in this machine's store.
func packed(t *testing.T, content string) (blob, []byte) {
	sent := must(zstd.NewWriter(nil)).EncodeAll([]byte(content), nil)
	folder := must(filepath.Rel(store, t.TempDir()))
	return blob{Artifact: folder, Path: "kubelet", SHA256: disk.Sum([]byte(content)), Mode: 0o755, Sent: int64(len(sent))}, sent
}

func decoder() *zstd.Decoder { return must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))) }

func TestBlobsFollowEachOtherOnOneStream(t *testing.T) {
	first, one := packed(t, "first")
	second, two := packed(t, strings.Repeat("second", 100_000))
	input, shared := bytes.NewReader(append(one, two...)), decoder()
	for _, b := range []blob{first, second} {
		if err := unpack(b, input, shared); err != nil || disk.Hash(b.file()) != b.SHA256 || must(os.Stat(b.file())).Mode() != 0o755 {
			t.Errorf("%s: %v", b.file(), err)
		}
	}
}

func TestADamagedArtifactLeavesTheRunningOne(t *testing.T) {
	b, good := packed(t, "the new version")
	_, other := packed(t, "another version")
	flipped := bytes.Clone(good)
	flipped[len(good)/2] ^= 1
	if err := os.WriteFile(b.file(), []byte("running"), 0o755); err != nil {
		t.Fatal(err)
	}
	for name, sent := range map[string][]byte{"other content": other, "a flipped bit": flipped, "cut short": good[:len(good)/2], "nothing": nil, "not zstd": []byte("<html>")} {
		err := unpack(b, bytes.NewReader(sent), decoder())
		if err == nil || fault.Of(err).Code != "artifact-damaged" || fault.Of(err).Artifact != b.Artifact || !strings.Contains(err.Error(), "/kubelet arrived") {
			t.Errorf("%s: %v", name, err)
		}
		if string(must(os.ReadFile(b.file()))) != "running" || len(must(os.ReadDir(filepath.Dir(b.file())))) != 1 {
			t.Errorf("%s: the folder changed", name)
		}
	}
}

func TestAPathInTheWayIsNotCalledDamage(t *testing.T) {
	b, sent := packed(t, "content")
	if err := os.MkdirAll(filepath.Join(b.file(), "inner"), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := unpack(b, bytes.NewReader(sent), decoder()); err == nil || fault.Of(err).Code != "write-failed" {
		t.Error(err)
	}
}

func TestCheckVersion(t *testing.T) {
	for program, fits := range map[string]bool{
		"#!/bin/sh\necho $1 v1.34.3":      true,
		"#!/bin/sh\necho $1 v1.33.0":      false,
		"#!/bin/sh\necho v1.34.3; exit 1": false,
		"for another processor":           false,
	} {
		b, sent := packed(t, program)
		b.VersionArgs, b.Version = []string{"--version"}, "1.34.3"
		if err := unpack(b, bytes.NewReader(sent), decoder()); err != nil {
			t.Fatal(err)
		}
		if err := checkVersion(t.Context(), b); (err == nil) != fits || err != nil && fault.Of(err).Code != "wrong-binary" {
			t.Errorf("%q: %v", program, err)
		}
	}
}
