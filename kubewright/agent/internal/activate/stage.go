package activate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/host"
	"kubewright.invalid/agent/internal/stage"
)

// hostGroup needs no turn: its files restart nothing of the cluster's.
const hostGroup = "host"

type hostPayload struct {
	Address string
	Host    host.Settings
}

// Stage keeps a payload ("files" or "keys") for a later activation.
func Stage(ctx context.Context, args []string) error {
	if len(args) != 1 || (args[0] != "files" && args[0] != "keys") {
		return errors.New("usage: stage files|keys")
	}
	payload, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	// Files come line by line under a heading, for a preview's sake. Their digests are of the compact form.
	var compact bytes.Buffer
	if json.Compact(&compact, bytes.TrimPrefix(payload, []byte("@files\n"))) != nil {
		return errors.New("the files arrived incomplete")
	}
	if err := stage.Keep(args[0], compact.Bytes()); err != nil || args[0] == "keys" {
		return err
	}
	return activateHost(ctx)
}

func stagedHost() (payload hostPayload, err error) {
	err = disk.Load("staged/files.json", &payload)
	return payload, err
}

func activateHost(ctx context.Context) error {
	payload, err := stagedHost()
	if err != nil {
		return err
	}
	if err := payload.Host.Access.Grant(ctx); err != nil {
		return err
	}
	from, err := stage.Active(hostGroup)
	if err != nil {
		return err
	}
	to, err := stage.Staged(hostGroup, nil)
	if err != nil {
		return err
	}
	written := to.Drifted()
	if err := stage.Apply(ctx, from, to); err != nil {
		return err
	}
	if err := host.Load(ctx, written); err != nil {
		return err
	}
	if err := host.OpenFirewall(ctx, payload.Host, linkOf(payload.Address)); err != nil {
		return err
	}
	return stage.SetActive(hostGroup, to)
}

func linkOf(address string) string {
	links, _ := net.Interfaces()
	for _, link := range links {
		addresses, _ := link.Addrs()
		for _, held := range addresses {
			if strings.HasPrefix(held.String(), address+"/") {
				return link.Name
			}
		}
	}
	return ""
}

// offerTools puts kubectl and the like on everyone's PATH, where the host has none of its own and /usr can be written.
func offerTools() {
	for _, tool := range []string{"kubectl", "etcdctl", "ctr"} {
		link, target := filepath.Join("/usr/local/bin", tool), filepath.Join(disk.Bin, tool)
		if disk.Exists(target) && !disk.Exists(link) && !disk.Exists("/usr/bin/"+tool) && writable("/usr/local/bin") && disk.Claim(link) == nil {
			_ = os.Symlink(target, link)
		}
	}
}
