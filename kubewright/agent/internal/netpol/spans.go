package netpol

import (
	"cmp"
	"encoding/binary"
	"math"
	"net/netip"
	"slices"
)

// span is a range of addresses or ports: the first and the last.
type span [2]uint32

var (
	everyAddress = span{0, math.MaxUint32}
	everyPort    = span{0, math.MaxUint16}
)

// merged sorts spans and joins those that touch, since nftables refuses a set with overlaps.
func merged(spans []span) (result []span) {
	for _, next := range slices.SortedFunc(slices.Values(spans), func(a, b span) int { return cmp.Compare(a[0], b[0]) }) {
		if last := len(result) - 1; last >= 0 && uint64(next[0]) <= uint64(result[last][1])+1 {
			result[last][1] = max(result[last][1], next[1])
		} else {
			result = append(result, next)
		}
	}
	return result
}

func without(spans []span, hole span) (result []span) {
	for _, each := range spans {
		if each[0] < hole[0] {
			result = append(result, span{each[0], min(each[1], hole[0]-1)})
		}
		if each[1] > hole[1] {
			result = append(result, span{max(each[0], hole[1]+1), each[1]})
		}
	}
	return result
}

// holds needs merged spans.
func holds(spans []span, number uint32) bool {
	index, _ := slices.BinarySearchFunc(spans, number, func(each span, number uint32) int { return cmp.Compare(each[1], number) })
	return index < len(spans) && spans[index][0] <= number
}

func numberOf(address netip.Addr) uint32 { return binary.BigEndian.Uint32(address.AsSlice()) }

func addressOf(number uint32) netip.Addr {
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, number)))
}

// spans admits nothing if any part is not plain IPv4, such as 010.0.0.0/8, which older API servers take.
func (b ipBlock) spans() (result []span) {
	for index, text := range append([]string{b.CIDR}, b.Except...) {
		prefix, err := netip.ParsePrefix(text)
		if err != nil || !prefix.Addr().Is4() {
			return nil
		}
		first := numberOf(prefix.Masked().Addr())
		if whole := (span{first, first | uint32(math.MaxUint32)>>prefix.Bits()}); index == 0 {
			result = []span{whole}
		} else {
			result = without(result, whole)
		}
	}
	return result
}
