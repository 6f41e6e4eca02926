package etcd

import "testing"

func TestAJoinEvictsOnlyItsPredecessorAndDeadMembersThatTheUserRemoved(t *testing.T) {
	m := Membership{Members: map[string]string{"a": "10.0.0.1", "new": "10.0.0.4"}, Leaving: []string{"10.0.0.2"}}
	for _, each := range []struct {
		what, name, address string
		serves, evicted     bool
	}{
		{"a dead member of the file", "a", "10.0.0.1", false, false},
		{"a dead member that was removed", "b", "10.0.0.2", false, true},
		{"a live member that was removed", "b", "10.0.0.2", true, false},
		{"a dead member that an old state lacks", "c", "10.0.0.3", false, false},
		{"its predecessor at the same address", "", "10.0.0.4", false, true},
		{"its dead predecessor at another address", "new", "10.0.0.9", false, true},
		{"a live member of its name that an old state lacks", "new", "10.0.0.9", true, false},
	} {
		if m.evicts("new", member{Name: each.name, PeerURLs: []string{peerURL(each.address)}}, each.serves) != each.evicted {
			t.Errorf("%s: want evicted to be %v", each.what, each.evicted)
		}
	}
}
