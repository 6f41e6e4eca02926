package vrrp

import (
	"net/netip"
	"slices"
	"time"
)

const (
	priority       = 100 // of every member
	resignation    = 0
	advertInterval = 300 * time.Millisecond
	// stagger, per peer with a higher address, keeps backups of equal priority from all taking over at once.
	stagger = 50 * time.Millisecond

	// Gratuitous ARP goes with the first few adverts, in case one is lost or an old master's came later, and then now and then.
	earlyAnnouncements = 5
	announceEvery      = 16
)

type state int

const (
	fault state = iota // the check fails
	backup
	master
)

func (s state) String() string { return [...]string{"fault", "backup", "master"}[s] }

// actions are carried out in this order.
type actions struct {
	hold      bool // add the VIP, or renew its lifetime
	release   bool
	announce  bool // gratuitous ARP
	advertise bool
	resign    bool // advertise priority 0
}

// machine is the state machine of RFC 5798, section 6.4, without pre-emption. It does no I/O and reads no clock.
type machine struct {
	self     netip.Addr
	peers    []netip.Addr // without self
	state    state
	deadline time.Time // of the next advert for a master; otherwise, when the master counts as dead
	adverts  int       // since the VIP was taken or last disputed
}

func newMachine(self netip.Addr, peers []netip.Addr, now time.Time) *machine {
	m := &machine{self: self, peers: peers, deadline: now}
	if len(peers) > 0 {
		m.awaitMaster(now, advertInterval)
	}
	return m
}

func (m *machine) skew(interval time.Duration) time.Duration {
	skew := interval * (256 - priority) / 256
	for _, peer := range m.peers {
		if m.self.Less(peer) {
			skew += stagger
		}
	}
	return skew
}

func (m *machine) awaitMaster(now time.Time, interval time.Duration) {
	m.deadline = now.Add(3*interval + m.skew(interval))
}

// checked takes the check's verdict. Shutting down is a failed check.
func (m *machine) checked(now time.Time, healthy bool) actions {
	switch {
	case healthy && m.state == fault:
		// It has listened all along, so the wait for a master does not start again.
		m.state = backup
		return m.tick(now)
	case !healthy && m.state == master:
		m.state = fault
		m.awaitMaster(now, advertInterval)
		return actions{release: true, resign: true}
	case !healthy:
		m.state = fault
	}
	return actions{}
}

func (m *machine) tick(now time.Time) actions {
	if m.state == fault || now.Before(m.deadline) {
		return actions{}
	}
	if m.state == backup {
		m.state, m.adverts = master, 0
	}
	announce := m.adverts < earlyAnnouncements || m.adverts%announceEvery == 0
	m.adverts++
	m.deadline = now.Add(advertInterval)
	return actions{hold: true, announce: announce, advertise: true}
}

func (m *machine) heard(now time.Time, advert advert) actions {
	outranked := advert.priority > priority || advert.priority == priority && m.self.Less(advert.source)
	switch {
	case !slices.Contains(m.peers, advert.source):
	case m.state != master && advert.priority == resignation:
		m.deadline = now.Add(m.skew(advert.interval))
	case m.state != master:
		m.awaitMaster(now, advert.interval)
	case outranked:
		m.state = backup
		m.awaitMaster(now, advert.interval)
		return actions{release: true}
	default:
		// The other one held the VIP too, and the neighbours may believe it.
		m.adverts, m.deadline = 0, now
		return m.tick(now)
	}
	return actions{}
}
