package receive

import (
	"bytes"
	"crypto/ed25519"
	"math"
	"os"
	"slices"
	"testing"

	"kubewright.invalid/agent/internal/disk"
)

// held returns a blob as the node that wants it sees it, and as the one that has `content` in its place does.
func held(t *testing.T, wanted, content string) (blob, blob) {
	own, _ := packed(t, wanted)
	theirs, _ := packed(t, wanted)
	own.Size = int64(len(wanted))
	if content != "" {
		if err := os.WriteFile(theirs.file(), []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return own, theirs
}

func TestOnlyWhatHasItsHashIsTakenFromANeighbour(t *testing.T) {
	good, goodThere := held(t, "good", "good")
	forged, forgedThere := held(t, "true", "fake")
	absent, absentThere := held(t, "absent", "")
	unlisted, _ := held(t, "unlisted", "unlisted")
	offer, server, err := serve("127.0.0.1", []blob{goodThere, forgedThere, absentThere})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	wanted, decoder := []blob{forged, absent, good, unlisted}, decoder()

	stranger, impostor := offer, offer
	stranger.Token = "guessed"
	impostor.PublicKey, _, _ = ed25519.GenerateKey(nil)
	for name, from := range map[string]neighbour{"a wrong token": stranger, "another key": impostor} {
		if left := from.fetch(t.Context(), wanted, []int{2, 3}, decoder); !slices.Equal(left, []int{2, 3}) || disk.Exists(good.file()) {
			t.Errorf("%s: %v are left", name, left)
		}
	}
	if left := offer.fetch(t.Context(), wanted, []int{0, 1, 2, 3}, decoder); !slices.Equal(left, []int{0, 1, 3}) {
		t.Errorf("%v are left", left)
	}
	if disk.Hash(good.file()) != good.SHA256 || must(os.Stat(good.file())).Mode() != 0o755 || disk.Exists(forged.file()) {
		t.Error("the store has the wrong files")
	}
	server.Close()
	if left := offer.fetch(t.Context(), wanted, []int{0, 1}, decoder); !slices.Equal(left, []int{0, 1}) {
		t.Errorf("with no server, %v are left", left)
	}
}

func TestANodePassesOnTheCompressedFormThatItGot(t *testing.T) {
	decoder := decoder()
	first, sent := packed(t, "content")
	first.Keep = true
	for _, spareBytes = range []uint64{math.MaxUint64, 0} {
		if err := unpack(first, bytes.NewReader(sent), decoder); err != nil || disk.Exists(first.compressed()) != (spareBytes == 0) {
			t.Fatalf("with %d bytes to be spared: %v", spareBytes, err)
		}
	}
	_ = os.Remove(first.file()) // So only the other form can serve.
	offer, server, err := serve("127.0.0.1", []blob{first})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	for _, damaged := range []bool{false, true} {
		own, _ := held(t, "content", "")
		if own.Keep = true; damaged {
			_ = os.WriteFile(first.compressed(), sent[:len(sent)/2], 0o644)
		}
		left := offer.fetch(t.Context(), []blob{own}, []int{0}, decoder)
		kept, _ := os.ReadFile(own.compressed())
		if got := len(left) == 0; got == damaged || got != (disk.Hash(own.file()) == own.SHA256) || got != bytes.Equal(kept, sent) {
			t.Errorf("damaged: %v; %v are left, and %d bytes were kept", damaged, left, len(kept))
		}
	}
}
