package activate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/host"
	"kubewright.invalid/agent/internal/podnet"
	"kubewright.invalid/agent/internal/stage"
	"kubewright.invalid/agent/internal/systemd"
)

// units lists this node's units of these groups, running or only staged, last started first.
func units(groups ...string) (all []string) {
	for _, group := range slices.Backward(groups) {
		active, _ := stage.Active(group)
		for _, unit := range slices.Concat(active.Units(), stagedUnits(group)) {
			// A unit that was staged and never written may be the host's own.
			if text, _ := os.ReadFile(filepath.Join(stage.UnitFolder, unit)); strings.Contains(string(text), "kubewright") && !slices.Contains(all, unit) {
				all = append(all, unit)
			}
		}
	}
	return all
}

// stagedUnits falls back on the services that were written here, since a worker that awaits its pool's files may
// still run those of a first activation that failed.
func stagedUnits(group string) (units []string) {
	staged, err := stage.Staged(group, nil)
	if _, awaited, _ := stage.PoolState(); err == nil || !awaited {
		return staged.Units()
	}
	written, _ := disk.Claimed()
	for _, path := range written {
		if filepath.Dir(path) == stage.UnitFolder && filepath.Ext(path) == ".service" && !strings.HasSuffix(path, "@.service") {
			units = append(units, filepath.Base(path))
		}
	}
	return units
}

func disable(ctx context.Context, units ...string) error {
	if len(units) == 0 {
		return nil
	}
	return systemd.Change(ctx, "systemctl", append([]string{"disable", "--now", "--quiet"}, units...)...)
}

// Retire stops the named groups for good on a node that leaves. containerd stays, for Uninstall to end the pods with.
// What it ran is not kubeadm's to take up again.
func Retire(ctx context.Context, groups []string) error {
	if slices.ContainsFunc(groups, stage.Touched) {
		if err := endAdoption(); err != nil {
			return err
		}
	}
	return disable(ctx, slices.DeleteFunc(units(groups...), func(unit string) bool { return unit == containerd })...)
}

// Uninstall hands a host back as it was. First contact listed the folders that were missing or empty then.
func Uninstall(ctx context.Context, _ []string) error {
	if err := refuseWhileAdopting(); err != nil {
		return err
	}
	if err := Retire(ctx, order); err != nil {
		return err
	}
	runsPods := slices.Contains(units("node"), containerd)
	wasNode, nodeErr := remembered("was-node", runsPods)
	wasMember, memberErr := remembered("was-member", len(units("etcd")) > 0)
	if err := errors.Join(nodeErr, memberErr); err != nil {
		return err
	}
	if runsPods {
		removePods(ctx)
		proxies, _ := filepath.Glob(disk.Programs + "/store/kube-proxy-*/kube-proxy")
		for _, proxy := range proxies {
			_, _ = systemd.Run(ctx, proxy, "--cleanup")
		}
		if err := disable(ctx, containerd); err != nil {
			return err
		}
		endShims()
		for _, table := range []string{"ip kube-proxy", "ip6 kube-proxy", "ip cni_hostport"} {
			_, _ = systemd.Run(ctx, "nft", "delete table "+table)
		}
		if err := podnet.Remove(); err != nil {
			return err
		}
	}
	payload, err := stagedHost()
	if err != nil {
		return err
	}
	if user := payload.Host.Access.User; user != "" {
		if err := (host.Access{User: user}).Grant(ctx); err != nil {
			return err
		}
	}
	if wasNode {
		if err := removeKubeletKeys(); err != nil {
			return err
		}
	}
	if err := errors.Join(host.CloseFirewall(ctx), disk.ReleaseAll(), systemd.Change(ctx, "systemctl", "daemon-reload")); err != nil {
		return err
	}
	if err := host.ResumeUpdaters(ctx); err != nil {
		return err
	}
	for line := range strings.Lines(disk.Fact(disk.SurveyFile)) {
		entry := strings.Fields(line)
		// What this node's role never touched may be someone else's by now.
		if ofEtcd := strings.Contains(entry[1], "etcd"); ofEtcd && !wasMember || !ofEtcd && !wasNode {
			continue
		}
		if err := putBack(ctx, entry); err != nil {
			return err
		}
	}
	if err := emptyState(); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(filepath.Dir(fault.LogFile)), os.RemoveAll(disk.Programs), os.RemoveAll(disk.State))
}

// remembered keeps what the unit files say, for a run that is killed after they have gone.
func remembered(fact string, holds bool) (bool, error) {
	path := filepath.Join(disk.State, fact)
	if holds {
		return true, disk.Write(path, nil, 0o600)
	}
	return disk.Exists(path), nil
}

// removeKubeletKeys is for a host that had files of its own in the kubelet's folders, which therefore stay.
func removeKubeletKeys() error {
	for _, folder := range []string{filepath.Dir(clientCert), "/var/lib/kubelet/pods"} {
		if err := emptyFolder(folder); err != nil {
			return err
		}
		_ = os.Remove(folder)
	}
	return errors.Join(os.RemoveAll(kubeletFile), os.RemoveAll(bootstrapFile))
}

// emptyState leaves the files that say which node of which cluster this is. A host without them counts as cleaned.
func emptyState() error {
	entries, err := os.ReadDir(disk.State)
	for _, entry := range entries {
		if !slices.Contains([]string{disk.ClusterIDFile, disk.NameFile, disk.DiskIDFile}, entry.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(disk.State, entry.Name())))
		}
	}
	return err
}

func putBack(ctx context.Context, entry []string) error {
	switch kind, subject := entry[0], entry[1]; kind {
	case "enabled":
		return systemd.Change(ctx, "systemctl", "enable", subject)
	case "active":
		return systemd.Change(ctx, "systemctl", "start", subject)
	case "sysctl":
		_ = os.WriteFile(subject, []byte(entry[2]), 0)
	case "missing", "empty":
		if err := emptyFolder(subject); err != nil || kind == "empty" {
			return err
		}
		_ = os.Remove(subject)
	}
	return nil
}

func removePods(ctx context.Context) {
	if start(ctx, containerd) != nil {
		return
	}
	for _, kind := range [][]string{{"tasks", "--force"}, {"containers"}, {"images", "--sync"}} {
		if names, err := ctr(ctx, kind[0], "list", "--quiet"); err == nil && names != "" {
			_, _ = ctr(ctx, slices.Concat([]string{kind[0], "delete"}, kind[1:], strings.Fields(names))...)
		}
	}
	namespaces, _ := filepath.Glob("/run/netns/cni-*")
	for _, namespace := range namespaces {
		_, _ = unix.Unmount(namespace, unix.MNT_DETACH), os.Remove(namespace)
	}
}

// endShims ends the shims of our own containerd. A sandbox's outlives its tasks.
func endShims() {
	programs, _ := filepath.Glob("/proc/[0-9]*/exe")
	for _, link := range programs {
		program, _ := os.Readlink(link)
		if strings.HasPrefix(program, disk.Programs+"/store/containerd-") {
			if pid, err := strconv.Atoi(filepath.Base(filepath.Dir(link))); err == nil {
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		}
	}
}

// emptyFolder never reaches into a mount: a pod's volume may be someone's NFS share.
func emptyFolder(folder string) error {
	if real, err := filepath.EvalSymlinks(folder); err == nil {
		folder = real
	}
	for _, mount := range slices.Backward(mountsUnder(folder)) {
		_ = unix.Unmount(mount, unix.MNT_DETACH)
	}
	if left := mountsUnder(folder); len(left) > 0 {
		return fmt.Errorf("%s is still mounted, so %s was left as it is", left[0], folder)
	}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.Name() != "lost+found" {
			if err := os.RemoveAll(filepath.Join(folder, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func mountsUnder(folder string) (mounts []string) {
	table, _ := os.ReadFile("/proc/self/mountinfo")
	for line := range strings.Lines(string(table)) {
		if mount := unescape.Replace(strings.Fields(line)[4]); strings.HasPrefix(mount, folder+"/") {
			mounts = append(mounts, mount)
		}
	}
	return mounts
}
