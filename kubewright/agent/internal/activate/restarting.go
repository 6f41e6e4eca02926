package activate

import (
	"context"
	"fmt"
	"time"

	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/health"
	"kubewright.invalid/agent/internal/stage"
	"kubewright.invalid/agent/internal/systemd"
)

const (
	// A lost lease costs the controller manager a restart or two, and is no fault of the node's.
	tooManyRestarts, restartWindow = 3, 10 * time.Minute
	// bootTime is how long after a boot units may end because what they need is not up yet.
	bootTime = 5 * time.Minute
)

// restarting names a unit that systemd keeps restarting, though it runs at this moment.
func restarting(ctx context.Context, unit string, status systemd.Status) *fault.Fault {
	if !status.RestartedWithin(restartWindow) {
		return nil
	}
	since := countsFrom(ctx)
	// systemd's counter starts anew with each start by hand, as in a rollback.
	count := min(status.Restarts, systemd.RestartsSince(ctx, unit, since))
	seen := fmt.Sprintf("%s has ended %d times in the last %.0f minutes, and systemd restarted it", unit, count, restartWindow.Minutes())
	if count < tooManyRestarts {
		if health.Sleep(ctx, health.Settling-time.Since(status.Started)) != nil || systemd.Show(ctx, unit).Continues(status) {
			return nil
		}
		seen, since = unit+" ends soon after each start, and systemd restarts it", status.Started
	}
	return &fault.Fault{Code: "unit-restarting", Seen: seen, Cause: "it fails, or is killed for lack of memory",
		Fix: "fix what the journal names", Evidence: systemd.Journal(ctx, unit, since)}
}

// countsFrom leaves out the restarts of a boot, and those up to the last activation, which saw the units stay up.
func countsFrom(ctx context.Context) time.Time {
	since := stage.LastActivated(order...)
	if booted := systemd.Booted(ctx); since.Before(booted) {
		since = booted.Add(bootTime)
	}
	if earliest := time.Now().Add(-restartWindow); since.Before(earliest) {
		return earliest
	}
	return since
}
