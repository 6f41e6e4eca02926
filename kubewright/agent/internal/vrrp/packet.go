package vrrp

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"
	"time"
)

const (
	protocol       = 112
	versionAndType = 3<<4 | 1
	headerLength   = 8
	centisecond    = 10 * time.Millisecond
)

// advert is a VRRPv3 advertisement for one IPv4 address (RFC 5798, section 5).
type advert struct {
	source, vip  netip.Addr
	id, priority uint8
	interval     time.Duration
}

func (a advert) encode(destination netip.Addr) []byte {
	packet := binary.BigEndian.AppendUint16([]byte{versionAndType, a.id, a.priority, 1}, uint16(a.interval/centisecond))
	packet = append(append(packet, 0, 0), a.vip.AsSlice()...)
	binary.BigEndian.PutUint16(packet[6:], checksum(a.source, destination, packet))
	return packet
}

func decode(source, destination netip.Addr, packet []byte) (advert, error) {
	if len(packet) != headerLength+4 || packet[0] != versionAndType || packet[3] != 1 {
		return advert{}, errors.New("not a VRRPv3 advertisement for one IPv4 address")
	}
	if checksum(source, destination, packet) != 0 {
		return advert{}, errors.New("wrong checksum")
	}
	interval := time.Duration(binary.BigEndian.Uint16(packet[4:])&0xfff) * centisecond
	if interval == 0 {
		return advert{}, errors.New("no interval")
	}
	return advert{source: source, vip: netip.AddrFrom4([4]byte(packet[headerLength:])), id: packet[1], priority: packet[2], interval: interval}, nil
}

// checksum covers the IPv4 pseudo-header too, as keepalived's does. The packet's length is even.
func checksum(source, destination netip.Addr, packet []byte) uint16 {
	var sum uint32
	for word := range slices.Chunk(slices.Concat(source.AsSlice(), destination.AsSlice(), []byte{0, protocol, 0, byte(len(packet))}, packet), 2) {
		sum += uint32(binary.BigEndian.Uint16(word))
		sum = sum&0xffff + sum>>16
	}
	return ^uint16(sum)
}
