package host

import (
	"context"
	"slices"
	"strings"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/firewall"
	"kubewright.invalid/agent/internal/systemd"
)

// opening is one change to the host's firewall. Only those that kubewright made are kept, and later undone.
type opening struct {
	Zone, Kind, Value string
}

const openingsFile = "firewall.json"

func (o opening) firewalld(verb string) []string {
	return []string{"--zone=" + o.Zone, "--" + verb + "-" + o.Kind + "=" + o.Value}
}

// set changes the running and the permanent rules alike. A reload would drop what others added to the running ones.
func (o opening) set(ctx context.Context, verb string) error {
	if err := systemd.Change(ctx, "firewall-cmd", append(o.firewalld(verb), "--permanent")...); err != nil {
		return err
	}
	return systemd.Change(ctx, "firewall-cmd", o.firewalld(verb)...)
}

// OpenFirewall opens the node's ports in firewalld, if it runs, in the zone of the link that has this address.
// It closes those that it opened earlier and that are no longer wanted.
// The firewall package narrows them to the cluster's machines, in a table that firewalld leaves alone.
func OpenFirewall(ctx context.Context, settings Settings, link string) error {
	if !systemd.Has("firewall-cmd") || !systemd.Show(ctx, "firewalld.service").Active() {
		return nil
	}
	zone, err := systemd.Run(ctx, "firewall-cmd", "--get-zone-of-interface="+link)
	if err != nil {
		if zone, err = systemd.Run(ctx, "firewall-cmd", "--get-default-zone"); err != nil {
			return err
		}
	}
	var wanted, made []opening
	if settings.Pods != "" {
		wanted = append(wanted, opening{"trusted", "source", settings.Pods})
	}
	for _, port := range settings.Ports {
		kind := "protocol"
		if strings.Contains(port, "/") {
			kind = "port"
		}
		wanted = append(wanted, opening{zone, kind, port})
	}
	if err := disk.Load(openingsFile, &made); err != nil {
		return err
	}
	for _, o := range slices.Clone(made) {
		if slices.Contains(wanted, o) {
			continue
		}
		if err := o.set(ctx, "remove"); err != nil {
			return err
		}
		made = slices.DeleteFunc(made, func(other opening) bool { return other == o })
		if err := disk.Save(openingsFile, made); err != nil {
			return err
		}
	}
	for _, o := range wanted {
		_, running := systemd.Run(ctx, "firewall-cmd", o.firewalld("query")...)
		if _, permanent := systemd.Run(ctx, "firewall-cmd", append(o.firewalld("query"), "--permanent")...); running == nil && permanent == nil {
			continue
		}
		if !slices.Contains(made, o) {
			made = append(made, o)
		}
		if err := disk.Save(openingsFile, made); err != nil {
			return err
		}
		if err := o.set(ctx, "add"); err != nil {
			return err
		}
	}
	return nil
}

// CloseFirewall undoes all that kubewright did to the host's packet filters.
func CloseFirewall(ctx context.Context) error {
	var made []opening
	if err := disk.Load(openingsFile, &made); err != nil {
		return err
	}
	for _, o := range made {
		// A firewalld that is down would load the permanent rule at its next start.
		if o.set(ctx, "remove") != nil {
			_ = systemd.Change(ctx, "firewall-offline-cmd", o.firewalld("remove")...)
		}
	}
	return firewall.Remove(ctx)
}
