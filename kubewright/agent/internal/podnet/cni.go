package podnet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
)

const (
	networkName = "kubewright"
	bridgeName  = "cni0"
)

func (n *network) ensureCNI(subnet netip.Prefix, mtu int) error {
	// The bridge plugin refuses a bridge that has another address, and adds the right one itself.
	bridge, err := findLink(bridgeName)
	if bridge != nil {
		_, err = removeOtherAddresses(bridge, netip.PrefixFrom(subnet.Addr().Next(), subnet.Bits()))
	}
	if err != nil {
		return fmt.Errorf("clearing %s: %w", bridgeName, err)
	}
	return n.ensureConflist(subnet, mtu)
}

type object = map[string]any

// ensureConflist keeps the plugins that others have chained, as Istio and Linkerd do, and the layout that they wrote.
func (n *network) ensureConflist(subnet netip.Prefix, mtu int) error {
	plugins := []any{
		object{
			"type": "bridge", "bridge": bridgeName, "mtu": mtu, "isDefaultGateway": true, "hairpinMode": true, "ipMasq": false,
			"ipam": object{"type": "host-local", "dataDir": n.leases, "ranges": [][]object{{{"subnet": subnet}}}},
		},
		object{"type": "portmap", "backend": n.backend, "capabilities": object{"portMappings": true}},
	}
	// A file that is missing or damaged has nothing to keep.
	var found object
	text, _ := os.ReadFile(n.conflist)
	_ = json.Unmarshal(text, &found)
	chained, _ := found["plugins"].([]any)
	for _, each := range chained {
		if plugin, _ := each.(object); plugin != nil && plugin["type"] != "bridge" && plugin["type"] != "portmap" {
			plugins = append(plugins, plugin)
		}
	}
	content, err := json.MarshalIndent(object{"cniVersion": "1.0.0", "name": networkName, "plugins": plugins}, "", "  ")
	if before, _ := json.MarshalIndent(found, "", "  "); err != nil || bytes.Equal(before, content) {
		return err
	}
	return writeFile(n.conflist, append(content, '\n'))
}

func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	// containerd watches this folder, and passes over a name with this ending.
	draft := path + ".new"
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(draft)
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	slog.Info("writing", "file", path)
	return os.Rename(draft, path)
}
