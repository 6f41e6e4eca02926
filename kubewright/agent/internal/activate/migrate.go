package activate

// This file holds what only nodes of the earlier release need.

import (
	"context"
	"encoding/json"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/host"
	"kubewright.invalid/agent/internal/services"
	"kubewright.invalid/agent/internal/stage"
)

// adoptEarlierFirewall gives a way back to a node whose firewall was opened when its files were staged.
func adoptEarlierFirewall(ctx context.Context) error {
	var earlier struct {
		Address string
		Host    host.Settings
	}
	err := stage.Load("files", &earlier)
	if err != nil || earlier.Host.Ports == nil || disk.Exists(host.FirewallFile) {
		return err
	}
	earlier.Host.Address = earlier.Address
	text, err := json.Marshal(earlier.Host)
	if err != nil {
		return err
	}
	file := stage.File{Data: text, Mode: "0644"}
	for _, group := range order {
		if active, _ := stage.Active(group); active != nil {
			if err := stage.Adopt(group, host.FirewallFile, file); err != nil {
				return err
			}
			return stage.Apply(ctx, nil, stage.Set{host.FirewallFile: file})
		}
	}
	return nil
}

// prepareEarlierProxy does what kube-proxy's unit does before a start, since a rollback may bring back one that does not.
func prepareEarlierProxy(ctx context.Context) {
	if stage.HasRestartFlag(kubeProxy) {
		if err := services.Prepare(ctx, nil); err != nil {
			fault.Log("%v", err)
		}
	}
}
