package activate

import (
	"context"
	"errors"
	"time"

	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/health"
	"kubewright.invalid/agent/internal/stage"
	"kubewright.invalid/agent/internal/systemd"
)

// restartNamed restarts the host's own units whose files have changed, and sees that they do not fail.
func restartNamed(ctx context.Context) error {
	owed, since := stage.Owed(), time.Now()
	if len(owed) == 0 {
		return nil
	}
	var first error
	for _, each := range owed {
		if err := restartOne(ctx, each, since); first == nil {
			first = err
		}
	}
	if err := health.Sleep(ctx, health.Settling); err != nil {
		return err
	}
	for _, each := range owed {
		// A unit that has done its work and ended is no fault.
		status := systemd.Show(ctx, each.Unit)
		if first == nil && exists(ctx, each.Unit) && (status.State == "failed" || status.State == "activating" || status.Restarts > 0) {
			first = health.NotRunning(ctx, each.Unit, since)
		}
		// Also after a failure: the rollback, or the next attempt, flags it anew.
		if err := each.Done(); err != nil {
			return errors.Join(first, err)
		}
	}
	return first
}

func restartOne(ctx context.Context, named stage.Named, since time.Time) error {
	switch {
	case exists(ctx, named.Unit):
		// systemd refuses to start a unit that has just failed several times, as before a rollback.
		_, _ = systemd.Run(ctx, "systemctl", "reset-failed", named.Unit)
		if systemd.Change(ctx, "systemctl", "restart", named.Unit) != nil {
			return health.NotRunning(ctx, named.Unit, since)
		}
	case named.Needed:
		return &fault.Fault{Code: "unit-not-running", Seen: "a file's `restart` names " + named.Unit + ", which this node does not have",
			Fix: "correct the name or install the unit, then run `pulumi up` again"}
	default:
		// Its unit file has left the pool, and systemd would keep it running.
		_ = systemd.Change(ctx, "systemctl", "stop", named.Unit)
	}
	return nil
}

func exists(ctx context.Context, unit string) bool {
	state, _ := systemd.Run(ctx, "systemctl", "show", "--value", "--property=LoadState", unit)
	return state != "not-found"
}
