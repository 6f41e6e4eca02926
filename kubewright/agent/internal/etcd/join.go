package etcd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/health"
	"kubewright.invalid/agent/internal/stage"
	"kubewright.invalid/agent/internal/systemd"
)

// Membership is what the graph knows of the cluster.
type Membership struct {
	// Members are the addresses of the members that there are to be, by name.
	Members map[string]string
	// Leaving are the addresses of the members that the user has taken out of the cluster file.
	Leaving []string
	// InitialMembers are those of the etcd bootstrap, by name.
	InitialMembers map[string]InitialMember `json:"initial_members"`
	ClusterToken   string                   `json:"cluster_token"`
	// Snapshot is the hash of the one that a restored cluster is bootstrapped from.
	Snapshot     string
	RevisionBump string `json:"revision_bump"`
	// QuotaMiB is the one that the staged unit has. Zero means etcd's default.
	QuotaMiB int64 `json:"quota_mib"`

	wasDown, restoring bool
}

// InitialMember is a machine as it was at the etcd bootstrap.
type InitialMember struct {
	Address string
	DiskID  string `json:"disk_id"`
}

// clusterTokenFile is written once this member has started.
const clusterTokenFile = "etcd-started"

func HasData() bool { return disk.Exists(DataDir + "/member/wal") }

func (m Membership) address() string { return m.Members[disk.NodeName()] }

func (m Membership) peers() (endpoints []string) {
	for _, name := range slices.Sorted(maps.Keys(m.Members)) {
		if name != disk.NodeName() {
			endpoints = append(endpoints, endpoint(m.Members[name]))
		}
	}
	return endpoints
}

// mayBootstrap holds for an initial member's own disk until it has started once. "No peer answers" never decides it.
func (m Membership) mayBootstrap() bool {
	initial, listed := m.InitialMembers[disk.NodeName()]
	return listed && initial.DiskID == disk.Fact(disk.DiskIDFile) && ClusterToken() != m.ClusterToken
}

// predatesRestore holds if this disk has run under another cluster token, and no snapshot comes with this one.
func (m Membership) predatesRestore() bool {
	return m.mayBootstrap() && m.Snapshot == "" && ClusterToken() != ""
}

// Start brings this node's member up: with its data, as an initial member, or as a learner that is then promoted.
func (m Membership) Start(ctx context.Context) error {
	if m.predatesRestore() {
		return &fault.Fault{Code: "state-outdated", Seen: "etcd was restored after this state was written, and is not bootstrapped again",
			Fix: "bring back the stack's newest state with `pulumi stack import`; if that is lost, run `kubewright backup` and restore from it"}
	}
	if err := errors.Join(os.MkdirAll(DataDir, 0o700), os.Chmod(DataDir, 0o700)); err != nil {
		return err
	}
	if m.mayBootstrap() {
		return m.bootstrap(ctx)
	}
	if HasData() && ClusterToken() == m.ClusterToken {
		return run(ctx, m.Resumed)
	}
	return m.join(ctx, m.peers())
}

// Inherit makes the data of another installer's member this node's own, so that Start goes on with it.
func (m Membership) Inherit() error {
	if !HasData() {
		return errors.New(DataDir + " holds no member's data")
	}
	if err := m.writeStart("existing", []string{disk.NodeName() + "=" + peerURL(m.address())}); err != nil {
		return err
	}
	return m.recordStarted()
}

// Disinherit undoes Inherit.
func Disinherit() error { return os.RemoveAll(disk.State + "/" + clusterTokenFile) }

// Resumed asks for health only while another member has it. With all down, as after their certificates have expired,
// the first to come back cannot have quorum. The control plane's step checks it.
func (m Membership) Resumed(ctx context.Context) error {
	err := Healthy(ctx)
	if err != nil && m.wasDown && len(m.peers()) > 0 && health.Passed(Client.Ask(ctx, m.peers(), HealthPath)) == 0 {
		return m.listening(ctx)
	}
	return err
}

// NoteHealth is called before anything changes.
func (m *Membership) NoteHealth(ctx context.Context) {
	m.restoring = m.mayBootstrap() && m.Snapshot != ""
	m.wasDown = m.mayBootstrap() || Healthy(ctx) != nil
}

func run(ctx context.Context, check health.Check) error {
	since := time.Now()
	if stage.Start(ctx, Unit) != nil {
		return health.NotRunning(ctx, Unit, since)
	}
	return health.Unit(ctx, Unit, since, check)
}

// The unit reads these from a file of their own, so that a change of members restarts nobody.
func (m Membership) writeStart(state string, cluster []string) error {
	text := fmt.Sprintf("ETCD_INITIAL_CLUSTER_STATE=%s\nETCD_INITIAL_CLUSTER=%s\nETCD_INITIAL_CLUSTER_TOKEN=%s\n", state, strings.Join(cluster, ","), m.ClusterToken)
	return disk.Write(disk.State+"/etcd.env", []byte(text), 0o600)
}

func (m Membership) recordStarted() error {
	return disk.Write(disk.State+"/"+clusterTokenFile, []byte(m.ClusterToken), 0o600)
}

// bootstrap does not wait for the other initial members, whose steps may not have begun. The control plane's step does.
func (m Membership) bootstrap(ctx context.Context) error {
	var cluster []string
	for _, name := range slices.Sorted(maps.Keys(m.InitialMembers)) {
		cluster = append(cluster, name+"="+peerURL(m.InitialMembers[name].Address))
	}
	if m.Snapshot != "" {
		if err := m.restore(ctx, cluster); err != nil {
			return err
		}
	}
	if err := m.writeStart("new", cluster); err != nil {
		return err
	}
	if err := run(ctx, m.listening); err != nil {
		return err
	}
	// From here on, a start with a lost data folder cannot bootstrap a second cluster.
	if err := m.writeStart("existing", cluster); err != nil {
		return err
	}
	return m.recordStarted()
}

func (m Membership) listening(ctx context.Context) error {
	if !HasData() {
		return errors.New("it has written no data")
	}
	return peerClient.Answers("https://" + net.JoinHostPort(m.address(), "2380") + "/version")(ctx)
}

func (m Membership) join(ctx context.Context, peers []string) error {
	if err := Client.Reach(ctx, health.Brief, "etcd", peers, HealthPath, 1); err != nil {
		found := fault.Of(err)
		found.Seen += "; a cluster is bootstrapped only once, so this member waits for the others"
		found.Fix = "bring a majority of the members back and run `pulumi up` again; if they are lost for good, restore a backup"
		return found
	}
	errs := Client.Ask(ctx, peers, HealthPath)
	var serving []string
	for index, err := range errs {
		if err == nil {
			serving = append(serving, peers[index])
		}
	}
	var self member
	// etcd refuses changes for five seconds after any member has connected.
	if err := health.Until(ctx, time.Minute, func(ctx context.Context) (err error) {
		self, err = m.enrol(ctx, serving)
		return err
	}); err != nil {
		return &fault.Fault{Code: "etcd-join-refused", Seen: "etcd does not take this node as a learner", Evidence: []string{err.Error()},
			Cause: "another member is down, and etcd takes no new one until it is back or removed",
			Fix:   "run `kubewright doctor`; bring that member back, or take it out of the cluster file"}
	}
	err := run(ctx, func(ctx context.Context) error {
		if _, err := Ctl(ctx, serving, "member", "promote", self.id()); err != nil && m.voting(ctx, serving) != nil {
			return err
		}
		return m.voting(ctx, serving)
	})
	if err != nil {
		// A learner has no vote, so this cannot cost quorum; left in place, it would block the next one.
		if all, _ := members(ctx, serving); slices.ContainsFunc(all, func(other member) bool { return other.ID == self.ID && other.IsLearner }) {
			_, _ = Ctl(ctx, serving, "member", "remove", self.id())
			_ = systemd.Change(ctx, "systemctl", "disable", "--now", Unit)
		}
		return err
	}
	return m.recordStarted()
}

func (m Membership) voting(ctx context.Context, peers []string) error {
	all, err := members(ctx, peers)
	if err == nil && !slices.ContainsFunc(all, func(other member) bool { return other.address() == m.address() && !other.IsLearner }) {
		err = errors.New("it is still a learner")
	}
	if err != nil {
		return err
	}
	return Healthy(ctx)
}

// evicts tells whether a member must go for this node to join. That the state does not list it is no reason: it may be old.
func (m Membership) evicts(self string, other member, serves bool) bool {
	address := m.Members[self]
	if other.Name == self || other.address() == address {
		return !serves || other.address() == address // This node's predecessor, unless that serves on another machine.
	}
	// One that is dead and on its way out would make etcd refuse every newcomer.
	wanted := slices.Contains(slices.Collect(maps.Values(m.Members)), other.address())
	return !serves && !wanted && slices.Contains(m.Leaving, other.address())
}

// enrol returns this node's member: the one that a killed run made, or a new learner.
func (m Membership) enrol(ctx context.Context, peers []string) (member, error) {
	all, err := members(ctx, peers)
	if err != nil {
		return member{}, err
	}
	_, healthy := healthyVoters(ctx, all, 0)
	for _, other := range all {
		if other.id() == disk.Fact("etcd-member") && HasData() {
			return other, nil
		}
		serves := slices.ContainsFunc(healthy, func(h member) bool { return h.ID == other.ID })
		if m.evicts(disk.NodeName(), other, serves) {
			fault.Log("remove the member %s (%s)", other.Name, other.id())
			if _, err := Ctl(ctx, peers, "member", "remove", other.id()); err != nil {
				return member{}, err
			}
		}
	}
	_ = systemd.Change(ctx, "systemctl", "stop", Unit)
	if err := setDataAside(); err != nil {
		return member{}, err
	}
	var added struct {
		Member  member
		Members []member
	}
	if err := ctlJSON(ctx, peers, &added, "member", "add", disk.NodeName(), "--learner", "--peer-urls="+peerURL(m.address())); err != nil {
		return member{}, err
	}
	var cluster []string
	for _, other := range added.Members {
		if other.ID == added.Member.ID {
			other.Name = disk.NodeName()
		}
		cluster = append(cluster, other.Name+"="+other.PeerURLs[0])
	}
	return added.Member, errors.Join(m.writeStart("existing", cluster), disk.Write(disk.State+"/etcd-member", []byte(added.Member.id()), 0o600))
}

// setDataAside keeps the data of a member that the cluster no longer has. Nothing is ever wiped.
func setDataAside() error {
	if !disk.Exists(DataDir + "/member") {
		return nil
	}
	return os.Rename(DataDir+"/member", fmt.Sprintf("%s/former-member-%d", DataDir, time.Now().UnixNano()))
}
