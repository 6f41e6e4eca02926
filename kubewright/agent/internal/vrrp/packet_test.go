package vrrp

import (
	"bytes"
	"net/netip"
	"testing"
	"time"
)

var sample = advert{source: member(1), vip: member(5), id: 51, priority: 100, interval: 300 * time.Millisecond}

func TestWireFormat(t *testing.T) {
	// The checksum is ^(0a00+0001 + 0a00+0002 + 0070 + 000c + 3133 + 6401 + 001e + 0a00+0005).
	want := []byte{0x31, 51, 100, 1, 0, 30, 0x4c, 0x29, 10, 0, 0, 5}
	if got := sample.encode(member(2)); !bytes.Equal(got, want) {
		t.Errorf("encoded % x", got)
	}
	if got, err := decode(member(1), member(2), want); got != sample || err != nil {
		t.Errorf("decoded %v, %v", got, err)
	}
}

func TestBadPacketsAreRefused(t *testing.T) {
	refused := func(source netip.Addr, packet []byte) {
		t.Helper()
		if _, err := decode(source, member(2), packet); err == nil {
			t.Errorf("accepted % x from %s", packet, source)
		}
	}
	good := sample.encode(member(2))
	for bit := range 8 * len(good) {
		damaged := bytes.Clone(good)
		damaged[bit/8] ^= 1 << (bit % 8)
		refused(member(1), damaged)
		refused(member(1), good[:bit/8])
	}
	refused(member(3), good)
	timeless := sample
	timeless.interval = 0
	refused(member(1), timeless.encode(member(2)))
}
