package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/health"
	"kubewright.invalid/agent/internal/relay"
)

func quorumAtRisk(action, command string, healthy, voters int) error {
	return &fault.Fault{Code: "quorum-at-risk", Seen: fmt.Sprintf("%s would cost etcd its quorum: only %d of the %d other members are healthy", action, healthy, voters),
		Cause: "another member is down", Fix: "run `kubewright doctor`; repair or replace that member first, then run `" + command + "` again"}
}

// MayStop lets this member stop if the cluster can do without it. One that is unhealthy already may always stop.
func MayStop(ctx context.Context) error { return mayPause(ctx, "stopping this member", "pulumi up") }

func mayPause(ctx context.Context, action, command string) error {
	if Healthy(ctx) != nil {
		return nil
	}
	all, err := members(ctx, []string{Local})
	if err != nil {
		return err
	}
	self := slices.IndexFunc(all, func(m member) bool { return m.Name == disk.NodeName() })
	if self < 0 { // Another installer has named it.
		own, err := StatusOf(ctx, Local)
		if err != nil {
			return err
		}
		self = slices.IndexFunc(all, func(m member) bool { return m.ID == own.Header.MemberID })
	}
	if self < 0 {
		return nil
	}
	var voters, healthy []member
	if health.Until(ctx, health.Brief, func(ctx context.Context) error {
		// With one or two members every stop is an outage, so all that can be asked is that the other is there.
		if voters, healthy = healthyVoters(ctx, all, all[self].ID); len(healthy) < min(len(voters), (len(voters)+1)/2+1) {
			return errors.New("too few")
		}
		return nil
	}) != nil {
		return quorumAtRisk(action, command, len(healthy), len(voters))
	}
	if len(healthy) > 0 {
		stepDown(ctx, all[self], healthy[0])
	}
	return nil
}

// Leave runs on a survivor and removes another node's member. It does nothing if that member is gone.
func Leave(ctx context.Context, _ []string) error {
	var leaving struct {
		Name, Address string
		OnlyCheck     bool `json:"only_check"`
	}
	if err := relay.Arguments(&leaving); err != nil {
		return err
	}
	if err := Client.Reach(ctx, health.Brief, "etcd", []string{Local}, HealthPath, 1); err != nil {
		return err
	}
	return health.Until(ctx, time.Minute, func(ctx context.Context) error {
		all, err := members(ctx, []string{Local})
		if err != nil {
			return err
		}
		index := slices.IndexFunc(all, func(m member) bool {
			return m.address() == leaving.Address && (m.Name == leaving.Name || m.Name == "")
		})
		if index < 0 {
			return nil
		}
		voters, healthy := healthyVoters(ctx, all, all[index].ID)
		if len(healthy) <= len(voters)/2 {
			return quorumAtRisk("removing "+leaving.Name, "pulumi up", len(healthy), len(voters))
		}
		if leaving.OnlyCheck {
			return nil
		}
		stepDown(ctx, all[index], healthy[0])
		if _, err = Ctl(ctx, []string{Local}, "member", "remove", all[index].id()); err == nil {
			err = errors.New("the member is still listed") // Only the next look shows that it went.
		}
		return err
	})
}
