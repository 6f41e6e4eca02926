// Package etcd bootstraps a cluster once, and from then on changes its members one at a time.
package etcd

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/health"
	"kubewright.invalid/agent/internal/systemd"
)

const (
	Unit    = "etcd.service"
	DataDir = "/var/lib/etcd"
	Local   = "127.0.0.1:2379"
	// HealthPath leaves out the alarm of a full database: such a member still votes, serves reads and gives snapshots.
	HealthPath = "/health?exclude=" + noSpace
)

var Client = health.Client{CA: disk.PKI + "/etcd/ca.crt", Cert: disk.PKI + "/etcd/server.crt", Key: disk.PKI + "/etcd/server.key"}

var Healthy = Client.Answers("https://" + Local + HealthPath)

func peerURL(address string) string  { return "https://" + net.JoinHostPort(address, "2380") }
func endpoint(address string) string { return net.JoinHostPort(address, "2379") }

type member struct {
	ID        uint64
	Name      string
	PeerURLs  []string
	IsLearner bool
}

func (m member) id() string { return strconv.FormatUint(m.ID, 16) }

func (m member) address() string {
	address, _, _ := net.SplitHostPort(strings.TrimPrefix(m.PeerURLs[0], "https://"))
	return address
}

// Ctl runs etcdctl against these endpoints.
func Ctl(ctx context.Context, endpoints []string, args ...string) (string, error) {
	return systemd.Run(ctx, disk.Bin+"/etcdctl", append([]string{"--cacert=" + Client.CA, "--cert=" + Client.Cert, "--key=" + Client.Key,
		"--endpoints=https://" + strings.Join(endpoints, ",https://")}, args...)...)
}

func ctlJSON(ctx context.Context, endpoints []string, answer any, args ...string) error {
	text, err := Ctl(ctx, endpoints, append(args, "--write-out=json")...)
	if err != nil {
		return err
	}
	// Warnings of retries come first.
	return json.Unmarshal([]byte(text[strings.LastIndexByte(text, '\n')+1:]), answer)
}

func members(ctx context.Context, endpoints []string) ([]member, error) {
	var answer struct{ Members []member }
	err := ctlJSON(ctx, endpoints, &answer, "member", "list")
	return answer.Members, err
}

// Status is one member's view of the cluster.
type Status struct {
	Header struct {
		ClusterID uint64 `json:"cluster_id"`
		MemberID  uint64 `json:"member_id"`
		Revision  int64
	}
	Leader uint64
	// The sizes are in bytes. What is not in use is given back only by a defragmentation.
	DBSize, DBSizeInUse, DBSizeQuota int64
	Errors                           []string
}

func (s Status) Leads() bool { return s.Leader == s.Header.MemberID }

func StatusOf(ctx context.Context, endpoint string) (Status, error) {
	var answer []struct{ Status Status }
	if err := ctlJSON(ctx, []string{endpoint}, &answer, "endpoint", "status"); err != nil {
		return Status{}, err
	} else if len(answer) != 1 {
		return Status{}, fmt.Errorf("%s gave no status", endpoint)
	}
	return answer[0].Status, nil
}

// healthyVoters returns the voting members other than `except`, and those of them that serve.
func healthyVoters(ctx context.Context, all []member, except uint64) (voters, healthy []member) {
	voters = slices.DeleteFunc(slices.Clone(all), func(m member) bool { return m.IsLearner || m.ID == except })
	var endpoints []string
	for _, voter := range voters {
		endpoints = append(endpoints, endpoint(voter.address()))
	}
	for index, err := range Client.Ask(ctx, endpoints, HealthPath) {
		if err == nil {
			healthy = append(healthy, voters[index])
		}
	}
	return voters, healthy
}

// stepDown hands over the lead, if this member has it, which spares the cluster an election.
func stepDown(ctx context.Context, leaving, successor member) {
	if status, err := StatusOf(ctx, endpoint(successor.address())); err == nil && status.Leader == leaving.ID {
		_, _ = Ctl(ctx, []string{endpoint(leaving.address())}, "move-leader", successor.id())
	}
}
