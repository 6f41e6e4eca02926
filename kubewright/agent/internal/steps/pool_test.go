package steps

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"kubewright.invalid/agent/internal/activate"
	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/etcd"
	"kubewright.invalid/agent/internal/host"
	"kubewright.invalid/agent/internal/stage"
)

const (
	servers, modules = "/etc/kubewright/servers", "/etc/modules-load.d/kubewright.conf"
	logins           = "/home/admin/.ssh/authorized_keys"
)

type object = map[string]any

func lines(texts ...string) stage.File { return stage.File{Lines: texts, Mode: "0644"} }

func edits(byIndex object) object { return object{"edits": byIndex} }

func (n *node) digest(value any) string {
	text, err := inJSON(value)
	n.check(err)
	return disk.Sum([]byte(text))
}

func payloadOf(group string, files stage.Set) object {
	return object{"groups": object{group: object{"files": files, "salt": ""}}}
}

func (n *node) ownPart(pool, files object) object {
	return object{"files": files, "pool": n.digest(pool), "salt": ""}
}

// stage sends a payload as the operator's side does.
func (n *node) stage(kind string, payload object) error {
	text, err := json.MarshalIndent(payload, "", " ")
	n.check(err, os.MkdirAll("/home/admin", 0o700))
	_, err = n.feed(activate.Stage, "@files\n"+string(text), kind)
	return err
}

func (n *node) stageFiles(hostFiles stage.Set, group string, part object) error {
	return n.stage("files", object{"groups": object{"host": object{"files": hostFiles}, group: part},
		"host": object{"access": object{"user": "admin", "keys": []string{"ssh-ed25519 ours"}}}})
}

func (n *node) plan(part object) error {
	_, err := n.step(activate.Plan, object{"group": "node", "digests": object{"files": n.digest(part)}})
	return err
}

func (n *node) active(group string, want stage.Set) {
	n.Helper()
	if got, err := stage.Active(group); err != nil || !reflect.DeepEqual(got, want) {
		n.Errorf("active in %s: %v (%v), want %v", group, got, err, want)
	}
}

func TestASetIsThePoolsFilesUnderTheNodesOwnAndItsKeys(t *testing.T) {
	confined(t, func(n *node) {
		long := stage.File{Lines: strings.Split("0 1 2 3 4 5 6 7 8 9 10 11", " "), Mode: "0600", Units: []string{kubelet}, Owner: "etcd"}
		pool := payloadOf("node", stage.Set{"/shared": lines("<pool> é"), "/edited": long, "/replaced": long, "/secret": lines("pool")})
		part := n.ownPart(pool, object{"/own": lines("own"), "/replaced": lines("own"), "/secret": lines("own"),
			"/edited": edits(object{"0": []string{"a", "b"}, "2": []string{}, "10": []string{"c"}, "11": []string{""}})})
		keys := object{"files": stage.Set{"/secret": lines("key")}}
		n.check(n.stageFiles(nil, "node", part), n.stage("keys", object{"groups": object{"node": keys}}), n.stage("pool", pool))
		if disk.Hash(disk.State+"/staged/pool.json") != part["pool"] {
			n.Error("the pool's payload is not kept compact")
		}
		long.Lines = strings.Split("a b 1 3 4 5 6 7 8 9 c ", " ")
		want := stage.Set{"/shared": lines("<pool> é"), "/edited": long, "/replaced": lines("own"), "/own": lines("own"), "/secret": lines("key")}
		if got, err := stage.Staged("node", stage.Digests{"files": n.digest(part), "keys": n.digest(keys)}); err != nil || !reflect.DeepEqual(got, want) {
			n.Errorf("%v, %v", got, err)
		}
	})
}

func TestAnActiveSetHoldsWholeFilesAndOutlastsItsPool(t *testing.T) {
	confined(t, func(n *node) {
		// This group, since the stand-ins play no kubelet.
		const group = "control-plane"
		turn := func(setting string) error {
			files := service(apiServer, "")
			files[configOf(apiServer)] = stage.File{Lines: []string{setting, "NAME"}, Mode: "0600", Units: []string{apiServer}}
			pool := payloadOf(group, files)
			part := n.ownPart(pool, object{configOf(apiServer): edits(object{"1": []string{"a"}})})
			n.check(n.stageFiles(nil, group, part), n.stage("pool", pool))
			_, err := n.step(activate.Main, object{"group": group, "digests": object{"files": n.digest(part)}, "etcd_servers": []string{etcd.Local}})
			return err
		}
		n.instead["systemctl restart"] = func(args []string) (string, error) {
			if strings.HasPrefix(read(configOf(apiServer)), "bad") {
				return fails(args)
			}
			return "", nil
		}
		n.check(turn("good"))
		n.refused(turn("bad"), "unit-not-running")
		n.holds(map[string]string{configOf(apiServer): "good\na"})
		want := service(apiServer, "")
		want[configOf(apiServer)] = stage.File{Lines: []string{"good", "a"}, Mode: "0600", Units: []string{apiServer}}
		n.active(group, want)
	})
}

func TestNothingIsActivatedWithoutThePoolThatTheFilesName(t *testing.T) {
	confined(t, func(n *node) {
		pool := payloadOf("node", stage.Set{"/shared": lines("new")})
		part := n.ownPart(pool, object{"/own": lines("own")})
		n.check(n.stageFiles(nil, "node", part))
		for _, arrange := range []func(){
			func() {},
			func() { n.check(n.stage("pool", payloadOf("node", stage.Set{"/shared": lines("earlier")}))) },
			func() { n.write(map[string]string{disk.State + "/staged/pool.json": "{"}) },
		} {
			arrange()
			n.refused(n.plan(part), "stage-differs")
			for _, digests := range []object{{"files": n.digest(part)}, nil} {
				_, err := n.step(activate.Main, object{"group": "node", "digests": digests})
				n.refused(err, "stage-differs")
			}
			n.holds(map[string]string{"/own": "", "/shared": ""})
		}
		n.check(n.stage("pool", pool), n.plan(part))
	})
}

func TestAnEditMustFitALineOfThePoolsFile(t *testing.T) {
	confined(t, func(n *node) {
		pool := payloadOf("node", stage.Set{"/text": lines("0", "1"), "/data": {Data: []byte("0")}, "/link": {Link: "/text"}})
		n.check(n.stage("pool", pool))
		for _, each := range [][2]string{{"/text", "2"}, {"/text", "-1"}, {"/text", "first"}, {"/data", "0"}, {"/link", "0"}, {"/missing", "0"}} {
			n.Log(each)
			part := n.ownPart(pool, object{each[0]: edits(object{each[1]: []string{"x"}})})
			n.refused(n.stageFiles(nil, "node", part), "stage-differs")
			n.refused(n.plan(part), "stage-differs")
		}
		n.refused(n.stageFiles(nil, "node", n.ownPart(pool, object{"/missing": edits(object{})})), "stage-differs")
	})
}

// ofEarlierRelease is a worker as release 1ff6d84 left it. It returns its host group's files.
func (n *node) ofEarlierRelease() stage.Set {
	hostFiles := stage.Set{modules: lines("overlay"), "/etc/edited": lines("earlier"), "/etc/dropped": lines("earlier"), servers: lines("earlier")}
	payload, err := inJSON(object{"address": addresses["a"], "groups": object{"host": object{"files": hostFiles}},
		"host": object{"access": object{"user": "admin"}, "ports": []string{"10250/tcp"}, "pods": "10.244.0.0/16"}})
	n.check(err, stage.Keep("files", []byte(payload)), stage.SetActive("host", hostFiles), stage.SetActive("node", stage.Set{}))
	n.check(n.do(func(ctx context.Context) error { return stage.Apply(ctx, nil, hostFiles) }))
	return hostFiles
}

func TestAnEarlierReleasesHostFilesStayUntilThePoolShowsWhoTakesThem(t *testing.T) {
	confined(t, func(n *node) {
		earlier := n.ofEarlierRelease()
		pool := payloadOf("node", stage.Set{modules: lines("vxlan"), "/etc/edited": lines("NAME")})
		part := n.ownPart(pool, object{"/etc/edited": edits(object{"0": []string{"a"}})})
		hostFiles := stage.Set{servers: lines("new"), "/etc/added": lines("new")}
		all := maps.Clone(earlier)
		maps.Copy(all, hostFiles)
		nodeFiles := stage.Set{host.FirewallFile: {Data: []byte(`{"Address":"127.0.0.11","Ports":["10250/tcp"],"Pods":"10.244.0.0/16"}`), Mode: "0644"}}
		onDisk := map[string]string{modules: "overlay", "/etc/edited": "earlier", "/etc/dropped": "earlier", servers: "new", "/etc/added": "new",
			logins: "ssh-ed25519 ours # kubewright\n"}
		files := func() error { return n.stageFiles(hostFiles, "node", part) }
		// With no pool, then with another.
		for _, step := range []func() error{files, func() error { return n.stage("pool", payloadOf("node", nil)) }, files} {
			n.check(step())
			n.holds(onDisk)
			n.active("host", all)
			n.active("node", nodeFiles)
		}

		onDisk["/etc/dropped"] = ""
		nodeFiles[modules], nodeFiles["/etc/edited"] = earlier[modules], earlier["/etc/edited"]
		for range 2 {
			n.check(n.stage("pool", pool))
			n.holds(onDisk)
			n.active("host", hostFiles)
			n.active("node", nodeFiles)
		}
	})
}

func TestFilesThatAwaitNoPoolFinishTheHostGroupAtOnce(t *testing.T) {
	for _, pooled := range []bool{true, false} {
		t.Run(map[bool]string{true: "worker", false: "controller"}[pooled], func(t *testing.T) {
			confined(t, func(n *node) {
				earlier, files := n.ofEarlierRelease(), stage.Set{modules: lines("vxlan")}
				part := object{"files": files}
				if pool := payloadOf("node", files); pooled {
					part = n.ownPart(pool, nil)
					n.check(n.stage("pool", pool))
				}
				n.check(n.stageFiles(stage.Set{servers: lines("new")}, "node", part))
				n.holds(map[string]string{modules: "overlay", servers: "new", "/etc/dropped": ""})
				if active, _ := stage.Active("node"); !reflect.DeepEqual(active[modules], earlier[modules]) {
					n.Errorf("handed over: %v", active)
				}
			})
		})
	}
}

func TestAPoolRemovesNothingWhenNoFilesAreStaged(t *testing.T) {
	confined(t, func(n *node) {
		earlier := n.ofEarlierRelease()
		n.check(os.RemoveAll(disk.State+"/staged"), n.stage("pool", payloadOf("node", nil)))
		n.holds(map[string]string{modules: "overlay", servers: "earlier"})
		n.active("host", earlier)
	})
}

func TestUninstallStopsWhatAFailedJoinLeftOnAWorkerThatAwaitsItsPool(t *testing.T) {
	confined(t, func(n *node) {
		n.installed("missing /var/lib/kubelet\nmissing /var/lib/etcd", "node")
		n.check(os.Remove(disk.State+"/active/node.json"), n.stageFiles(nil, "node", n.ownPart(payloadOf("node", nil), nil)))
		n.write(map[string]string{"/var/lib/kubelet/state": "ours", wal: "theirs"})
		n.check(n.uninstall())
		n.holds(map[string]string{"/var/lib/kubelet": "", wal: "theirs"})
		if !slices.Contains(n.calls, "systemctl disable --now "+kubelet) {
			n.Errorf("it ran %q", n.calls)
		}
	})
}
