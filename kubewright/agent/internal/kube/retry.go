package kube

import (
	"context"
	"log/slog"
	"time"
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = time.Second
	quietPeriod  = 30 * time.Second
)

// Retry paces a task that is tried for ever, and keeps its failures from flooding the journal.
type Retry struct {
	Task   string
	pause  time.Duration
	logged time.Time
}

// Failed returns how long to wait before the next attempt.
func (r *Retry) Failed(err error) time.Duration {
	if time.Since(r.logged) > quietPeriod {
		slog.Warn("failed, will keep trying", "task", r.Task, "error", err)
		r.logged = time.Now()
	}
	r.pause = min(max(2*r.pause, firstPause), longestPause)
	return r.pause
}

func (r *Retry) Succeeded() {
	if !r.logged.IsZero() {
		slog.Info("succeeded", "task", r.Task)
	}
	*r = Retry{Task: r.Task}
}

// Sleep reports whether ctx outlived the pause.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
	return ctx.Err() == nil
}
