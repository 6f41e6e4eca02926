package etcd

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/health"
	"kubewright.invalid/agent/internal/relay"
)

const (
	noSpace         = "NOSPACE"
	mib             = 1 << 20
	defaultQuotaMiB = 2048
	// slowly is the time for work on a whole database.
	slowly   = "--command-timeout=12m"
	spaceFix = "run `kubewright defrag`; if the data itself needs the space, raise `etcd.quota_mib` and run `pulumi up`"
)

var alarmName = regexp.MustCompile(`alarm:(\w+)`)

// alarms are the whole cluster's, whichever member raised them.
func (s Status) alarms() (names []string) {
	for _, match := range alarmName.FindAllStringSubmatch(strings.Join(s.Errors, " "), -1) {
		names = append(names, match[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (s Status) full() bool { return slices.Contains(s.alarms(), noSpace) }

// fits leaves a margin: etcd raises its alarm for the write that would pass the quota, so a full database may be under it.
func (s Status) fits(quota int64) bool { return quota-s.DBSize > min(quota/10, 64*mib) }

func (s Status) sizes() string {
	return fmt.Sprintf("%d MiB, of which %d MiB are in use, and its quota is %d MiB", s.DBSize/mib, s.DBSizeInUse/mib, s.DBSizeQuota/mib)
}

func (s Status) fullFault() *fault.Fault {
	return &fault.Fault{Code: "etcd-full", Seen: "etcd has raised its NOSPACE alarm, and takes no writes",
		Cause: "a member's database reached its quota; this one has " + s.sizes(), Fix: spaceFix}
}

// Faults names the alarms, and a database that is close to one.
func (s Status) Faults() (faults []*fault.Fault) {
	for _, name := range s.alarms() {
		if name == noSpace {
			faults = append(faults, s.fullFault())
			continue
		}
		faults = append(faults, &fault.Fault{Code: "etcd-alarm", Seen: "etcd has raised its " + name + " alarm", Evidence: s.Errors,
			Cause: "a member's data differs from the others'", Fix: "replace the member that the alarm names and run `etcdctl alarm disarm`, or restore a backup"})
	}
	if !s.full() && s.DBSize*5 > s.DBSizeQuota*4 {
		faults = append(faults, &fault.Fault{Code: "etcd-nearly-full", Seen: "etcd's database has " + s.sizes(), Fix: spaceFix})
	}
	return faults
}

// statuses are those of the voting members that serve, by name.
func statuses(ctx context.Context) (map[string]Status, error) {
	all, err := members(ctx, []string{Local})
	if err != nil {
		return nil, err
	}
	_, healthy := healthyVoters(ctx, all, 0)
	found := map[string]Status{}
	for _, each := range healthy {
		if found[each.Name], err = StatusOf(ctx, endpoint(each.address())); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// CheckQuota refuses a new quota that any member's database does not fit, so that the first member's turn stops the run.
func (m Membership) CheckQuota(ctx context.Context) error {
	if m.wasDown {
		return nil
	}
	quota := cmp.Or(m.QuotaMiB, defaultQuotaMiB) * mib
	if own, err := StatusOf(ctx, Local); err != nil || own.DBSizeQuota == quota {
		return err
	}
	all, err := statuses(ctx)
	for name, status := range all {
		if !status.fits(quota) {
			return &fault.Fault{Code: "etcd-quota-too-small", Seen: fmt.Sprintf("a quota of %d MiB would leave etcd no room, so nothing was changed", quota/mib),
				Cause: "the database of " + name + " has " + status.sizes(),
				Fix:   "raise `etcd.quota_mib`, or shrink the databases with `kubewright defrag`; then run `pulumi up` again"}
		}
	}
	return err
}

// disarm ends the NOSPACE alarm if every member that serves has room. If one has none, it returns that one's name.
func disarm(ctx context.Context) (cramped string, its Status, err error) {
	own, err := StatusOf(ctx, Local)
	if err != nil || !own.full() {
		return "", own, err
	}
	if len(own.alarms()) > 1 { // etcdctl would disarm that one too.
		return "", own, own.Faults()[0]
	}
	all, err := statuses(ctx)
	if err != nil {
		return "", own, err
	}
	for name, status := range all {
		if !status.fits(status.DBSizeQuota) {
			return name, status, nil
		}
	}
	fault.Log("disarm the alarm")
	_, err = Ctl(ctx, []string{Local}, "alarm", "disarm")
	return "", own, err
}

// ResumeWrites follows an activation. The last member to get a larger quota ends the alarm.
// A snapshot holds the alarm too, and the history that caused it, so a restored member frees that space first.
func (m Membership) ResumeWrites(ctx context.Context) error {
	if m.restoring && health.Until(ctx, health.Brief, Healthy) == nil {
		if own, err := StatusOf(ctx, Local); err != nil {
			return err
		} else if own.full() {
			if err := defragment(ctx, own); err != nil {
				return err
			}
		}
	}
	if Healthy(ctx) != nil {
		return nil
	}
	_, _, err := disarm(ctx)
	return err
}

// defragment drops the history only under the alarm. Otherwise the API servers do, and keep the last minutes for watches.
func defragment(ctx context.Context, own Status) (err error) {
	if own.full() {
		// Where another member has asked for it already, this still waits until this one has done it.
		var said string
		said, err = Ctl(ctx, []string{Local}, "compaction", strconv.FormatInt(own.Header.Revision, 10), "--physical", slowly)
		if strings.Contains(said, "required revision has been compacted") {
			err = nil
		}
	}
	if err == nil {
		_, err = Ctl(ctx, []string{Local}, "defrag", slowly)
	}
	if err == nil {
		err = health.Until(ctx, health.Patience, Healthy)
	}
	if err != nil {
		return &fault.Fault{Code: "defrag-failed", Seen: "this member's database could not be defragmented", Evidence: []string{err.Error()},
			Cause: "the disk of " + DataDir + " has no room for a second copy of it, or etcd has lost its quorum",
			Fix:   "run `kubewright doctor`; free some space, then run `kubewright defrag` again"}
	}
	return nil
}

// Space tells the sizes of the members that serve, and whether the alarm is raised.
func Space(ctx context.Context, _ []string) error {
	if err := Client.Reach(ctx, 0, "etcd", []string{Local}, HealthPath, 1); err != nil {
		return err
	}
	all, err := statuses(ctx)
	if err != nil {
		return err
	}
	sizes := map[string]any{}
	for name, status := range all {
		sizes[name] = map[string]any{"bytes": status.DBSize, "quota_bytes": status.DBSizeQuota, "leader": status.Leads()}
	}
	return relay.Answer(map[string]any{"members": sizes, "full": all[disk.NodeName()].full()})
}

// Defrag shrinks this member's database, and tells its size. It serves nobody meanwhile, so it passes the gate of a restart,
// unless etcd is full: then there are no writes to lose, and with a member down nothing else could end the alarm.
func Defrag(ctx context.Context, _ []string) error {
	own, err := StatusOf(ctx, Local)
	if err != nil {
		return err
	}
	if !own.full() {
		if err := mayPause(ctx, "defragmenting this member", "kubewright defrag"); err != nil {
			return err
		}
	}
	if err := defragment(ctx, own); err != nil {
		return err
	}
	if own, err = StatusOf(ctx, Local); err != nil {
		return err
	}
	return relay.Answer(own.DBSize)
}

// Disarm follows the last member's Defrag.
func Disarm(ctx context.Context, _ []string) error {
	cramped, its, err := disarm(ctx)
	if cramped == "" {
		return err
	}
	found := its.fullFault()
	found.Cause = "the data itself needs the space: the database of " + cramped + " still has " + its.sizes()
	found.Fix = "raise `etcd.quota_mib` and run `pulumi up`; or delete objects, which etcd still allows, and run `kubewright defrag` again"
	return found
}
