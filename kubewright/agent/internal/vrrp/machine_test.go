package vrrp

import (
	"net/netip"
	"slices"
	"testing"
	"time"
)

func member(number int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, byte(number)}) }

// segment is members 1 to 3 on one link, with a clock of its own.
type segment struct {
	*testing.T
	now      time.Time
	machines map[int]*machine
	// By member.
	holds, cut map[int]bool
	announced  map[int]int
}

func settled(t *testing.T) *segment {
	s := &segment{T: t, machines: map[int]*machine{}, holds: map[int]bool{}, cut: map[int]bool{}, announced: map[int]int{}}
	for number := 1; number <= 3; number++ {
		peers := slices.Delete([]netip.Addr{member(1), member(2), member(3)}, number-1, number)
		s.machines[number] = newMachine(member(number), peers, s.now)
		s.check(number, true)
	}
	s.pass(3 * time.Second)
	s.expect(3)
	return s
}

func (s *segment) check(number int, healthy bool) {
	s.do(number, s.machines[number].checked(s.now, healthy))
}

func (s *segment) do(number int, todo actions) {
	s.holds[number] = (s.holds[number] || todo.hold) && !todo.release
	if todo.announce {
		s.announced[number]++
	}
	sent := advert{source: member(number), priority: priority, interval: advertInterval}
	if todo.resign {
		sent.priority = resignation
	}
	for other := 1; other <= 3; other++ {
		if (todo.advertise || todo.resign) && other != number && !s.cut[number] && !s.cut[other] {
			s.do(other, s.machines[other].heard(s.now, sent))
		}
	}
}

func (s *segment) pass(span time.Duration) {
	for end := s.now.Add(span); s.now.Before(end); s.now = s.now.Add(centisecond) {
		for number := 1; number <= 3; number++ {
			s.do(number, s.machines[number].tick(s.now))
		}
	}
}

func (s *segment) expect(holders ...int) {
	s.Helper()
	if got := slices.DeleteFunc([]int{1, 2, 3}, func(number int) bool { return !s.holds[number] }); !slices.Equal(got, holders) {
		s.Fatalf("the VIP is on %v, not on %v", got, holders)
	}
}

func TestOnlyOneMemberEverTakesTheVIPAtTheStart(t *testing.T) {
	if s := settled(t); s.announced[1]+s.announced[2] != 0 || s.announced[3] == 0 {
		t.Errorf("announcements: %v", s.announced)
	}
}

func TestAFailedCheckHandsOverAtOnceAndForGood(t *testing.T) {
	s := settled(t)
	s.check(3, false)
	s.expect()
	s.pass(advertInterval)
	s.expect(2)
	s.check(3, true)
	s.pass(10 * time.Second)
	s.expect(2)
}

func TestASplitHealsToOneMasterWhoAnnouncesAgain(t *testing.T) {
	s := settled(t)
	s.cut[3] = true
	s.pass(2 * advertInterval)
	s.expect(3)
	s.pass(3 * advertInterval)
	s.expect(2, 3)
	s.cut[3] = false
	clear(s.announced)
	s.pass(2 * advertInterval)
	s.expect(3)
	s.pass(announceEvery * advertInterval)
	if s.announced[3] == 0 {
		t.Error("the neighbours were not told")
	}
}

func TestAnUnhealthyMemberNeverTakesOver(t *testing.T) {
	s := settled(t)
	for number := 1; number <= 3; number++ {
		s.check(number, false)
	}
	s.pass(10 * time.Second)
	s.expect()
	s.check(1, true)
	s.expect(1)
}

func TestAStrangerIsNotHeard(t *testing.T) {
	s := settled(t)
	s.do(3, s.machines[3].heard(s.now, advert{source: member(9), priority: 255, interval: advertInterval}))
	s.expect(3)
}

func TestALoneMemberDoesNotWait(t *testing.T) {
	var now time.Time
	if todo := newMachine(member(1), nil, now).checked(now, true); !todo.hold || !todo.announce {
		t.Errorf("%+v", todo)
	}
}
