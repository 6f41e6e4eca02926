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
	type object = map[string]any
	content, err := json.MarshalIndent(object{"cniVersion": "1.0.0", "name": networkName, "plugins": []object{
		{
			"type": "bridge", "bridge": bridgeName, "mtu": mtu, "isDefaultGateway": true, "hairpinMode": true, "ipMasq": false,
			"ipam": object{"type": "host-local", "dataDir": n.leases, "ranges": [][]object{{{"subnet": subnet}}}},
		},
		{"type": "portmap", "backend": n.backend, "capabilities": object{"portMappings": true}},
	}}, "", "  ")
	if err != nil {
		return err
	}
	return ensureFile(n.conflist, append(content, '\n'))
}

func ensureFile(path string, content []byte) error {
	if found, _ := os.ReadFile(path); bytes.Equal(found, content) {
		return nil
	}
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
