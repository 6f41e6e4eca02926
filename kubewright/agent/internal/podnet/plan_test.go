package podnet

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"testing"
)

var own = network{node: "own", address: netip.MustParseAddr("10.0.0.99"), pods: netip.MustParsePrefix("10.244.0.0/16")}

func registered(t *testing.T, podCIDR, address string) (found node) {
	const object = `{"spec": {"podCIDR": %q}, "status": {"addresses": [{"type": "ExternalIP", "address": "192.0.2.1"},
		{"type": "InternalIP", "address": "fd00::1"}, {"type": "InternalIP", "address": %q}]}}`
	if err := json.Unmarshal(fmt.Appendf(nil, object, podCIDR, address), &found); err != nil {
		t.Fatal(err)
	}
	return found
}

func TestPlanForAnotherNode(t *testing.T) {
	for name, c := range map[string]struct {
		podCIDR, address string
		routed, ignored  bool
	}{
		"a peer":                    {"10.244.2.0/24", "10.0.0.3", true, false},
		"no range yet":              {"", "10.0.0.3", false, false},
		"no address yet":            {"10.244.2.0/24", "", false, false},
		"not a range":               {"10.244.2.0", "10.0.0.3", false, true},
		"outside the pod range":     {"10.96.0.0/24", "10.0.0.3", false, true},
		"more than the pod range":   {"10.244.0.0/8", "10.0.0.3", false, true},
		"part of this node's range": {"10.244.0.128/25", "10.0.0.3", false, true},
		"a peer's range":            {"10.244.1.0/24", "10.0.0.3", false, true},
		"this node's address":       {"10.244.2.0/24", "10.0.0.1", false, true},
		"a pod's address":           {"10.244.2.0/24", "10.244.1.5", false, true},
	} {
		want := plan{
			subnet: netip.MustParsePrefix("10.244.0.0/24"), identity: netip.MustParseAddr("10.0.0.1"),
			peers: map[netip.Prefix]netip.Addr{netip.MustParsePrefix("10.244.1.0/24"): netip.MustParseAddr("10.0.0.2")},
		}
		if c.routed {
			want.peers[netip.MustParsePrefix(c.podCIDR)] = netip.MustParseAddr(c.address)
		}
		if c.ignored {
			want.ignored = []string{"third"}
		}
		got := own.planFor(map[string]node{
			"own": registered(t, "10.244.0.0/24", "10.0.0.1"), "peer": registered(t, "10.244.1.0/24", "10.0.0.2"),
			"third": registered(t, c.podCIDR, c.address),
		})
		if fmt.Sprint(got) != fmt.Sprint(want) || !got.equal(want) {
			t.Errorf("%s: %v, not %v", name, got, want)
		}
	}
}

func TestPlanBeforeThisNodeIsRegistered(t *testing.T) {
	got := own.planFor(map[string]node{"peer": registered(t, "10.244.1.0/24", "10.0.0.2")})
	if got.subnet.IsValid() || got.identity != own.address || len(got.peers) != 1 || got.equal(own.planFor(nil)) {
		t.Errorf("%v", got)
	}
}

// Nodes with different releases of the agent must agree on it.
func TestMAC(t *testing.T) {
	if got := macFor(netip.MustParseAddr("10.0.1.255")).String(); got != "0e:6b:0a:00:01:ff" {
		t.Error(got)
	}
}
