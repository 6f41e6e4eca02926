package firewall

import (
	"fmt"
	"net/netip"
	"os/exec"
	"strings"
	"testing"
)

func addresses(texts string) []netip.Prefix { return addressesIn(strings.Fields(texts)) }

func TestAServerKeepsEtcdUntilItHasLeftTheCluster(t *testing.T) {
	var k known
	for _, step := range []struct{ what, listed, members, machines, want string }{
		{"at first", "192.0.2.1 192.0.2.2", "192.0.2.1", "192.0.2.2 192.0.2.9", "192.0.2.1 192.0.2.2"},
		{"a member that this node was never told of", "192.0.2.1 192.0.2.2", "192.0.2.1 192.0.2.3", "192.0.2.2 192.0.2.9", "192.0.2.1 192.0.2.2 192.0.2.3"},
		{"a member and a controller that left the file", "192.0.2.1", "192.0.2.1 192.0.2.3", "192.0.2.2 192.0.2.9", "192.0.2.1 192.0.2.2 192.0.2.3"},
		{"once they have left the cluster", "192.0.2.1", "192.0.2.1", "192.0.2.9", "192.0.2.1"},
		{"one of them is back as a worker", "192.0.2.1", "192.0.2.1", "192.0.2.2 192.0.2.9", "192.0.2.1"},
	} {
		k.Members, k.Machines = addresses(step.members), addresses(step.machines)
		if k = k.withServers(addresses(step.listed)); fmt.Sprint(k.Servers) != fmt.Sprint(addresses(step.want)) {
			t.Errorf("%s: %v", step.what, k.Servers)
		}
	}
}

func TestStoredAddresses(t *testing.T) {
	for stored, want := range map[string]string{
		"k8s\x00\x12\x16\x0a\x09addresses\x12\x09192.0.2.1\x12\x0d\x0a\x08dnsNames": "192.0.2.1",
		"\x0a\x09addresses\x12\x7fshort":                                            "",
		"no such key":                                                               "",
	} {
		if found := storedAddresses(stored); found != want {
			t.Errorf("%q gives %q", stored, found)
		}
	}
}

func TestPodsOutsideThePodRangeCountAsPods(t *testing.T) {
	s := settings{pods: netip.MustParsePrefix("10.244.0.0/16"), services: netip.MustParsePrefix("10.96.0.0/12")}
	text := s.chains(addresses("192.0.2.1"), nil, netip.MustParseAddr("192.168.3.4"), netip.MustParseAddr("10.244.0.7"))
	if strings.Count(text, "ip saddr { 10.244.0.0/16, 192.168.3.4/32 } accept") != 2 {
		t.Error(text)
	}
}

func TestNftTakesTheRulesOfEveryRole(t *testing.T) {
	load := func(chains string) ([]byte, error) {
		command := exec.Command("unshare", "--net", "nft", "--check", "-f", "-")
		command.Stdin = strings.NewReader("table inet t {\n" + chains + "}\n")
		return command.CombinedOutput()
	}
	if said, err := load(""); err != nil {
		t.Skipf("this needs root and nft: %s", said)
	}
	const node = " --pods=10.244.0.0/16 --services=10.96.0.0/12 --server=https://127.0.0.1:1 --ca=a --cert=b --tcp=10250,10256"
	for _, flags := range []string{"--member=192.0.2.1", node, node + " --udp=8472 --pod-links=cni0,kubewright.1 --member=192.0.2.1 --trusted=192.0.2.0/24,192.0.2.0/30"} {
		s, err := parse(strings.Fields("--servers-file=f " + flags))
		if err != nil {
			t.Fatal(err)
		}
		for _, machines := range [][]netip.Prefix{nil, addresses("192.0.2.1 192.0.2.2 198.51.100.1"), {netip.MustParsePrefix("0.0.0.0/0")}} {
			if said, err := load(s.chains(addresses("192.0.2.1"), machines)); err != nil {
				t.Errorf("%s: %s", flags, said)
			}
		}
	}
}
