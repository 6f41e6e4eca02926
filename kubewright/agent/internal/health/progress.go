package health

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"kubewright.invalid/agent/internal/fault"
)

const (
	// slowest is how many times its limit a wait gets while its subject is seen at work. base/deadline.py has the same.
	slowest = 10
	// longestExtension leaves a change the time to go back, if a unit works without end and gets nowhere.
	longestExtension = 8 * time.Minute
	// promptAnswer is what a server with time to spare needs at most.
	promptAnswer = 100 * time.Millisecond
)

// slowError is that of a check whose subject is at work, and so may only need more time.
type slowError struct{ error }

func (e slowError) Unwrap() error { return e.error }

// Slow marks a check's error as such, if `atWork`.
func Slow(err error, atWork bool) error {
	if _, final := errors.AsType[*fault.Fault](err); err == nil || final || !atWork {
		return err
	}
	return slowError{err}
}

func isSlow(err error) bool {
	_, slow := errors.AsType[slowError](err)
	return slow
}

// Slowdown tells how many times slower than usual a machine is, by the time that one of its answers took.
func Slowdown(answer time.Duration) float64 {
	return min(max(float64(answer)/float64(promptAnswer), 1), slowest)
}

// workMeter tells a process that is busy from one that waits for something.
type workMeter struct {
	pid    int
	worked time.Duration
	at     time.Time
}

// busy holds if the process has run, or queued for a processor, for half of the time since the last call.
func (m *workMeter) busy(pid int) bool {
	before := *m
	*m = workMeter{pid: pid, at: time.Now()}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, thread := range threads {
		var ran, queued time.Duration
		text, _ := os.ReadFile(thread)
		_, _ = fmt.Sscan(string(text), &ran, &queued)
		m.worked += ran + queued
	}
	return pid == before.pid && m.worked-before.worked > m.at.Sub(before.at)/2
}
