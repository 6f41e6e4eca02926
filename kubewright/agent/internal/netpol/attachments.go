package netpol

import (
	"context"
	"encoding/json"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// attachment is a pod on this node's bridge. containerd knows it before the pod's first process starts, and the API after.
type attachment struct {
	pod       string
	namespace string
	address   netip.Addr
	link      string
}

// attachments reads the results that the CNI library keeps. Those from before a reboot have lost their links.
func attachments(folder string) (found []attachment, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	links, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		text, _ := os.ReadFile(filepath.Join(folder, entry.Name()))
		each, onBridge := parseResult(text)
		// A plugin that calls another, such as Multus, leaves the same result twice.
		if onBridge && slices.ContainsFunc(links, func(link net.Interface) bool { return link.Name == each.link }) &&
			!slices.ContainsFunc(found, func(other attachment) bool { return other.link == each.link }) {
			found = append(found, each)
		}
	}
	return found, nil
}

// PodAddresses are those that any network has given to this node's pods.
func PodAddresses() (found []netip.Addr) {
	entries, _ := os.ReadDir(cniResults)
	for _, entry := range entries {
		text, _ := os.ReadFile(filepath.Join(cniResults, entry.Name()))
		if each, _ := parseResult(text); each.address.IsGlobalUnicast() {
			found = append(found, each.address)
		}
	}
	return found
}

func parseResult(text []byte) (found attachment, onBridge bool) {
	var cached struct {
		CNIArgs [][2]string
		Result  struct {
			Interfaces []struct{ Name, Sandbox string }
			IPs        []struct{ Address netip.Prefix }
		}
	}
	if json.Unmarshal(text, &cached) != nil {
		return found, false
	}
	arguments := map[string]string{}
	for _, pair := range cached.CNIArgs {
		arguments[pair[0]] = pair[1]
	}
	found.pod = podID(arguments["K8S_POD_NAMESPACE"], arguments["K8S_POD_NAME"], arguments["K8S_POD_UID"])
	found.namespace = namespaceID(arguments["K8S_POD_NAMESPACE"])
	for _, link := range cached.Result.Interfaces {
		switch {
		case link.Sandbox != "":
		case link.Name == bridge:
			onBridge = true
		case found.link == "":
			found.link = link.Name
		}
	}
	for _, ip := range cached.Result.IPs {
		if ip.Address.Addr().Is4() {
			found.address = ip.Address.Addr()
		}
	}
	return found, onBridge && found.address.IsValid()
}

// watchFolder receives once for any number of files that were written or removed.
func watchFolder(ctx context.Context, folder string) (<-chan struct{}, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	descriptor, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, err
	}
	events := os.NewFile(uintptr(descriptor), folder)
	context.AfterFunc(ctx, func() { events.Close() })
	if _, err := unix.InotifyAddWatch(descriptor, folder, unix.IN_CLOSE_WRITE|unix.IN_MOVED_TO|unix.IN_DELETE); err != nil {
		return nil, err
	}
	changed := make(chan struct{}, 1)
	go func() {
		for buffer := make([]byte, 4096); ; {
			if _, err := events.Read(buffer); err != nil {
				return
			}
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}()
	return changed, nil
}
