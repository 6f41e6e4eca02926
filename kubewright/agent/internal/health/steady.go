package health

import (
	"context"
	"maps"
	"slices"
	"time"

	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/systemd"
)

// Settling is how long a unit must stay up once it is healthy. It is a variable for the tests' sake.
var Settling = 5 * time.Second

const (
	// lately is how long a restart by systemd keeps a unit under watch.
	lately = time.Minute
	// doubted multiplies the time for a unit that has ended once already.
	doubted = 3
)

// StayUp sees that the units which have started since then, or which systemd has restarted lately, stay up and healthy.
// They share one wait. `changed` are those whose files are new.
func StayUp(ctx context.Context, since time.Time, changed []string, checks map[string]Check) error {
	watched, wait := map[string]Check{}, Settling
	for unit, check := range checks {
		status := systemd.Show(ctx, unit)
		if status.Started.After(since) || status.RestartedWithin(lately) {
			watched[unit] = check
		}
		if status.Restarts > 0 && slices.Contains(changed, unit) {
			wait = doubted * Settling
		}
	}
	if len(changed) == 0 {
		since = since.Add(-lately) // For the journal.
	}
	ended, err := watch(ctx, since, watched, wait)
	// The controller manager and the scheduler end by design when their API server was away for long.
	if len(ended) > 0 && !slices.ContainsFunc(ended, func(unit string) bool { return slices.Contains(changed, unit) }) {
		ended, err = watch(ctx, since, watched, doubted*Settling)
	}
	if len(ended) > 0 {
		return NotRunning(ctx, ended[0], since)
	}
	return err
}

// watch returns the units that ended after they had passed their checks.
func watch(ctx context.Context, since time.Time, checks map[string]Check, wait time.Duration) (ended []string, err error) {
	units, runs := slices.Sorted(maps.Keys(checks)), map[string]systemd.Status{}
	if len(units) == 0 {
		return nil, nil
	}
	for _, unit := range units {
		if err := Unit(ctx, unit, since, checks[unit]); err != nil {
			return nil, err
		}
		runs[unit] = systemd.Show(ctx, unit)
	}
	if err := Sleep(ctx, wait); err != nil {
		return nil, err
	}
	for _, unit := range units {
		// One slow answer is no fault, but the next must come from the same process.
		failing := Until(ctx, Brief, func(ctx context.Context) error {
			err := checks[unit](ctx)
			if !systemd.Show(ctx, unit).Continues(runs[unit]) {
				ended = append(ended, unit)
				return nil
			}
			return err
		})
		if failing != nil {
			return nil, unhealthy(ctx, unit, since, failing)
		}
	}
	fault.Log("watched %v for %s; ended: %v", units, wait, ended)
	return ended, nil
}

func Sleep(ctx context.Context, span time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(span):
		return nil
	}
}
