package activate

// This file has a host's record of an adoption, and its end. kubeadm.go has what stands in each group's place.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/health"
	"kubewright.invalid/agent/internal/kube"
	"kubewright.invalid/agent/internal/relay"
	"kubewright.invalid/agent/internal/stage"
)

// adoptionFolder is on each host of a cluster that can still be handed back to kubeadm.
const adoptionFolder = "adoption"

const adoptionFile = adoptionFolder + "/host.json"

// adoption is written at first contact. Without an Address there is none.
type adoption struct {
	Address string `json:"address"`
	// Kubeadm is false for a host that was added on the way.
	Kubeadm     bool `json:"kubeadm"`
	HandingBack bool `json:"handing_back"`
}

func readAdoption() (a adoption, err error) {
	err = disk.Load(adoptionFile, &a)
	return a, err
}

func requireAdoption() (adoption, error) {
	a, err := readAdoption()
	if err == nil && a.Address == "" {
		err = errors.New("this host is part of no adoption")
	}
	return a, err
}

// takesOver tells whether kubeadm's programs still do this group's work.
func takesOver(group string) bool {
	a, _ := readAdoption()
	active, err := stage.Active(group)
	return a.Kubeadm && err == nil && active == nil
}

func refuseWhileHandingBack() error {
	a, err := readAdoption()
	if a.HandingBack {
		return &fault.Fault{Code: "adoption-unfinished", Seen: "this host is being handed back to kubeadm, so nothing was changed",
			Fix: "run `kubewright hand-back` again until it ends; the cluster can then be adopted anew"}
	}
	return err
}

// refuseWhileAdopting keeps a destroy from stopping all hosts at once, of a cluster that is not yet kubewright's.
func refuseWhileAdopting() error {
	a, err := readAdoption()
	if a.Address != "" && slices.ContainsFunc(order, stage.Touched) {
		return &fault.Fault{Code: "adoption-unfinished", Seen: "this host is part of an adoption that is not finished, so it was left as it is",
			Fix: "run `kubewright hand-back` to return the cluster to kubeadm; to destroy the cluster, first finish the adoption"}
	}
	return err
}

// stagedClient is for the time when a group's certificates are not in their places.
func stagedClient(group, ca, leaf string) (health.Client, error) {
	files, err := stage.Staged(group, nil)
	copyOf := func(name string) string {
		path := filepath.Join(disk.State, adoptionFolder, group, name)
		if err == nil {
			err = disk.Write(path, files[disk.PKI+"/"+name].Content(), 0o600)
		}
		return path
	}
	client := health.Client{CA: copyOf(ca + ".crt"), Cert: copyOf(leaf + ".crt"), Key: copyOf(leaf + ".key")}
	return client, err
}

// AdoptedAPI is the relay to this controller's API server, whether that is kubeadm's or kubewright's.
func AdoptedAPI(ctx context.Context, _ []string) error {
	a, err := requireAdoption()
	if err != nil {
		return err
	}
	client, err := stagedClient("control-plane", "server-ca", "operator")
	if err != nil {
		return err
	}
	return relay.Serve(ctx, kube.Config{Server: a.apiServer(), CAFile: client.CA, CertFile: client.Cert, KeyFile: client.Key})
}

func (a adoption) apiServer() string { return "https://" + a.Address + ":6443" }

// Adoption tells whether this host can be handed back, in which groups an activation has begun, and which of those work.
func Adoption(_ context.Context, _ []string) error {
	a, err := readAdoption()
	if err != nil {
		return err
	}
	touched := slices.DeleteFunc(slices.Clone(order), func(group string) bool { return !stage.Touched(group) })
	active := slices.DeleteFunc(slices.Clone(touched), takesOver)
	staged, _ := stage.Staged("control-plane", nil)
	_, hasKey := staged[operator.Key]
	_, hasCertificate := staged[operator.Cert]
	return relay.Answer(map[string]any{"address": a.Address, "controller": a.Address != "" && hasKey && hasCertificate, "groups": touched, "active": active})
}

// HandBack gives the named groups back to kubeadm. From its first call on, nothing more is activated here.
func HandBack(ctx context.Context, groups []string) error {
	a, err := requireAdoption()
	if err != nil {
		return err
	}
	a.HandingBack = true
	if err := disk.Save(adoptionFile, a); err != nil {
		return err
	}
	for _, group := range groups {
		theirs, known := ofKubeadm[group]
		if !known || !a.Kubeadm {
			return fmt.Errorf("kubeadm has had no group %q on this host", group)
		}
		if !stage.Touched(group) {
			continue
		}
		if theirs.gate != nil {
			if err := theirs.gate(ctx); err != nil {
				return err
			}
		}
		if err := giveBack(ctx, group); err != nil {
			return err
		}
	}
	return nil
}

// leftovers are kubeadm's and Kubespray's files that nothing of kubewright's has taken the place of. admin.conf stays,
// since people use it.
var leftovers = []string{
	"/etc/kubernetes/manifests/nginx-proxy.yml", "/etc/kubernetes/manifests/haproxy.yml", "/etc/kubernetes/tmp",
	"/etc/kubernetes/super-admin.conf", "/etc/kubernetes/kubeadm-*", "/etc/kubernetes/kubelet.env", "/etc/kubernetes/kubelet-config.yaml",
	disk.PKI + "/front-proxy-ca.key", disk.PKI + "/etcd/ca.key", disk.PKI + "/etcd/healthcheck-client.*", disk.PKI + "/secrets_encryption.yaml",
	kubeletFolder + "/kubeadm-flags.env", kubeletFolder + "/instance-config.yaml", "/etc/etcd.env", "/etc/ssl/etcd/ssl",
}

// clusterFolders were there before first contact, and are the cluster's all the same.
var clusterFolders = []string{"/etc/kubernetes", kubeletFolder, "/var/lib/etcd", "/var/log/pods", "/var/log/containers"}

// EndAdoption makes this a host like any other, which an uninstall leaves with nothing of the cluster.
func EndAdoption(_ context.Context, _ []string) error {
	if err := refuseWhileHandingBack(); err != nil {
		return err
	}
	return endAdoption()
}

func endAdoption() error {
	a, err := readAdoption()
	if err != nil {
		return err
	}
	if a.Kubeadm && !a.HandingBack {
		if err := forgetKubeadm(); err != nil {
			return err
		}
	}
	return os.RemoveAll(filepath.Join(disk.State, adoptionFolder))
}

func forgetKubeadm() error {
	// First, since from here on there is no way back.
	if err := disk.Save(adoptionFile, adoption{Kubeadm: true}); err != nil {
		return err
	}
	claimed, err := claimedUnder(slices.Concat(clusterFolders, renewal, []string{stage.UnitFolder + "/etcd.service"})...)
	if err = errors.Join(err, disk.Forget(claimed...)); err != nil {
		return err
	}
	for _, pattern := range leftovers {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			fault.Log("remove %s", path)
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	survey := slices.DeleteFunc(strings.Split(disk.Fact(disk.SurveyFile), "\n"), func(line string) bool {
		_, subject, _ := strings.Cut(line, " ")
		return subject == "etcd.service" || subject == kubelet || slices.Contains(clusterFolders, subject)
	})
	for _, folder := range clusterFolders {
		survey = append(survey, "missing "+folder)
	}
	return disk.Write(filepath.Join(disk.State, disk.SurveyFile), []byte(strings.Join(survey, "\n")), 0o600)
}

// claimedUnder lists what kubewright has touched at or below these paths.
func claimedUnder(roots ...string) ([]string, error) {
	claimed, err := disk.Claimed()
	return slices.DeleteFunc(claimed, func(path string) bool {
		return !slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(path+"/", root+"/") })
	}), err
}
