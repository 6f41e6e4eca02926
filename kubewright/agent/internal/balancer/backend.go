package balancer

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"kubewright.invalid/agent/internal/kube"
)

// A backend's health, worst first.
const (
	unreachable int32 = iota - 2
	unready
	unchecked
	ready
)

const (
	// quietTicks is how long open connections may carry nothing before their backend is checked.
	quietTicks = 5
	// silentChecks is how many checks in a row must pass with no sign of life before connections are closed.
	silentChecks = 4
)

type backend struct {
	address string
	ctx     context.Context
	retire  context.CancelFunc
	health  atomic.Int32
	heard   atomic.Bool // it sent something on some connection since the last check
	open    atomic.Int32
	wanted  chan struct{} // a client waits for a check
	silence int

	mutex     sync.Mutex
	current   context.Context
	revoke    context.CancelFunc
	checkedAt time.Time
	nextCheck chan struct{} // closed when that check has ended
}

func newBackend(ctx context.Context, address string) *backend {
	b := &backend{address: address, wanted: make(chan struct{}, 1), nextCheck: make(chan struct{})}
	b.ctx, b.retire = context.WithCancel(ctx)
	b.current, b.revoke = context.WithCancel(b.ctx)
	return b
}

// lease ends when the connections made so far are to be closed.
func (b *backend) lease() context.Context {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.current
}

func (b *backend) closeConnections() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.revoke()
	b.current, b.revoke = context.WithCancel(b.ctx)
}

func (b *backend) setHealth(health int32, cause error) {
	switch before := b.health.Swap(health); {
	case health == ready && before != ready:
		slog.Info("ready", "backend", b.address)
	case health != ready && before >= unchecked:
		slog.Warn("not ready", "backend", b.address, "error", cause)
	}
}

func (b *backend) monitor(caFile string, timing timing) {
	readiness := kube.NewReadiness("https://"+b.address+"/readyz", caFile)
	defer readiness.Close()
	b.watch(timing, func() error { return readiness.Check(b.ctx, timing.checkTimeout) })
}

// watch checks only when the answer is needed. Steady checks from every node would be most of an API server's work.
func (b *backend) watch(timing timing, check func() error) {
	ticks := time.NewTicker(timing.check)
	defer ticks.Stop()
	for b.ctx.Err() == nil && b.awaitNeed(ticks.C) {
		if err := check(); b.ctx.Err() == nil {
			b.record(err)
		}
	}
}

// awaitNeed returns when a new client must choose a backend, or connections have fallen quiet.
func (b *backend) awaitNeed(ticks <-chan time.Time) bool {
	for quiet := 0; quiet < quietTicks; {
		select {
		case <-b.ctx.Done():
			return false
		case <-b.wanted:
			return true
		case <-ticks:
		}
		if quiet++; b.heard.Swap(false) || b.open.Load() == 0 {
			quiet, b.silence = 0, 0
		} else if b.silence > 0 {
			return true
		}
	}
	return true
}

// refresh asks for a check unless the last is recent. It returns what to wait for, or nil.
func (b *backend) refresh(recent time.Duration) <-chan struct{} {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if time.Since(b.checkedAt) < recent {
		return nil
	}
	select {
	case b.wanted <- struct{}{}:
	default:
	}
	return b.nextCheck
}

func (b *backend) announceCheck() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	select {
	case <-b.wanted: // Those that asked meanwhile have their answer too.
	default:
	}
	close(b.nextCheck)
	b.checkedAt, b.nextCheck = time.Now(), make(chan struct{})
}

// record takes a check's result. A server that refuses or is not ready keeps its connections: it may be draining them, and can end them itself.
func (b *backend) record(err error) {
	defer b.announceCheck()
	timeout, _ := errors.AsType[net.Error](err)
	silent := timeout != nil && timeout.Timeout() || errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH)
	switch {
	case err == nil:
		b.setHealth(ready, nil)
	case silent:
		b.setHealth(unreachable, err)
	default:
		b.setHealth(unready, err)
	}
	if b.heard.Swap(false) || !silent {
		b.silence = 0
	} else if b.silence++; b.silence%silentChecks == 0 {
		if b.silence == silentChecks {
			slog.Warn("stopped answering, closing its connections", "backend", b.address)
		}
		b.closeConnections()
	}
}
