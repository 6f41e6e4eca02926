package podnet

import (
	"encoding/json"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestAMeshsPluginStaysInTheConflist(t *testing.T) {
	n := network{backend: "nftables", layout: layout{conflist: t.TempDir() + "/01.conflist"}}
	ensure := func(mtu int) (text string, types []string) {
		t.Helper()
		if err := n.ensureConflist(netip.MustParsePrefix("10.244.1.0/24"), mtu); err != nil {
			t.Fatal(err)
		}
		content, _ := os.ReadFile(n.conflist)
		var list struct{ Plugins []struct{ Type string } }
		if err := json.Unmarshal(content, &list); err != nil {
			t.Fatal(err)
		}
		for _, plugin := range list.Plugins {
			types = append(types, plugin.Type)
		}
		return string(content), types
	}
	write := func(text string) {
		t.Helper()
		if err := os.WriteFile(n.conflist, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	own, _ := ensure(1450)
	withMesh := strings.TrimSuffix(strings.Join(strings.Fields(own), ""), "]}") + `,{"type":"istio-cni","exclude_namespaces":["kube-system"]}]}`
	write(withMesh)
	if text, _ := ensure(1450); text != withMesh {
		t.Errorf("it was written again, which makes the mesh write it again:\n%s", text)
	}
	text, types := ensure(1400)
	if !slices.Equal(types, []string{"bridge", "portmap", "istio-cni"}) || !strings.Contains(text, "1400") || !strings.Contains(text, "kube-system") {
		t.Errorf("after a change of the MTU:\n%s", text)
	}
	for _, damaged := range []string{"", withMesh[:40], "[]", `{"plugins": 1}`, `{"plugins": [1, null]}`} {
		write(damaged)
		if text, _ := ensure(1450); text != own {
			t.Errorf("%q became:\n%s", damaged, text)
		}
	}
}
