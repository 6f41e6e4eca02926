package activate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/host"
	"kubewright.invalid/agent/internal/stage"
)

// hostGroup takes no turn. It is for what no node can wait for: who may log in, and who else may hold the VIP.
const hostGroup = "host"

var allGroups = append([]string{hostGroup}, order...)

type hostPayload struct {
	Host struct {
		Access host.Access
		// Keyless is set for a node that is sent no keys.
		Keyless bool
		// Early are the paths, by group, that must be there before `before_join` runs.
		Early map[string][]string
	}
}

// Stage keeps a payload ("files", "keys" or "pool") for a later activation.
func Stage(ctx context.Context, args []string) error {
	if len(args) != 1 || !slices.Contains([]string{"files", "keys", "pool"}, args[0]) {
		return errors.New("usage: stage files|keys|pool")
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
	switch args[0] {
	case "files":
		return stageFiles(ctx, compact.Bytes())
	case "pool":
		return stagePool(ctx, compact.Bytes())
	}
	return stage.Keep("keys", compact.Bytes())
}

func stageFiles(ctx context.Context, payload []byte) error {
	if err := adoptEarlierFirewall(ctx); err != nil {
		return err
	}
	if err := endEarlier(ctx, payload); err != nil {
		return err
	}
	if err := stage.Keep("files", payload); err != nil {
		return err
	}
	staged, err := stagedHost()
	if err != nil {
		return err
	}
	if err := staged.Host.Access.Grant(ctx); err != nil {
		return err
	}
	if _, awaited, err := stage.PoolState(); err != nil {
		return err
	} else if awaited {
		return extendHost(ctx)
	}
	return activateHost(ctx)
}

// stagePool finishes what stageFiles left for it. A payload that the staged files do not name is only kept.
func stagePool(ctx context.Context, payload []byte) error {
	if err := stage.Keep("pool", payload); err != nil {
		return err
	}
	if named, awaited, err := stage.PoolState(); err != nil || !named || awaited {
		return err
	}
	return activateHost(ctx)
}

func stagedHost() (payload hostPayload, err error) {
	err = stage.Load("files", &payload)
	return payload, err
}

// endEarlier takes away the secrets and the logins that the staged payloads have, and the next one does not.
func endEarlier(ctx context.Context, payload []byte) error {
	var next hostPayload
	if err := json.Unmarshal(payload, &next); err != nil {
		return err
	}
	earlier, _ := stagedHost() // A damaged one is about to be replaced.
	if user := earlier.Host.Access.User; user != "" && user != next.Host.Access.User {
		if err := host.Revoke(ctx, user); err != nil {
			return err
		}
	}
	if next.Host.Keyless {
		return stage.DropKeys()
	}
	return nil
}

// extendHost removes nothing: only the pool's files tell whether another group takes over what the host group drops.
func extendHost(ctx context.Context) error {
	active, err := stage.Active(hostGroup)
	if err != nil {
		return err
	}
	to, err := stage.WithoutPool(hostGroup)
	if err != nil {
		return err
	}
	from := maps.Clone(active)
	maps.DeleteFunc(from, func(path string, _ stage.File) bool { _, staged := to[path]; return !staged })
	if err := apply(ctx, from, to); err != nil {
		return err
	}
	all := stage.Set{}
	maps.Copy(all, active)
	maps.Copy(all, to)
	return stage.SetActive(hostGroup, all)
}

func activateHost(ctx context.Context) error {
	if err := stage.HandOver(allGroups...); err != nil {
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
	if err := apply(ctx, from, to); err != nil {
		return err
	}
	return stage.SetActive(hostGroup, to)
}

// offerTools puts kubectl and the like on everyone's PATH, where the host has none of its own and /usr can be written.
func offerTools() {
	for _, tool := range []string{"kubectl", "etcdctl", "ctr", "crictl"} {
		link, target := filepath.Join("/usr/local/bin", tool), filepath.Join(disk.Bin, tool)
		if disk.Exists(target) && !disk.Exists(link) && !disk.Exists("/usr/bin/"+tool) && writable("/usr/local/bin") && disk.Claim(link) == nil {
			_ = os.Symlink(target, link)
		}
	}
}
