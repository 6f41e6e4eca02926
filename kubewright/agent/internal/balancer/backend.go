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

// silentChecks is how many checks in a row must pass with no sign of life before connections are closed.
const silentChecks = 4

type backend struct {
	address string
	ctx     context.Context
	retire  context.CancelFunc
	health  atomic.Int32
	heard   atomic.Bool // it sent something on some connection since the last check
	silence int

	mutex   sync.Mutex
	current context.Context
	revoke  context.CancelFunc
}

func newBackend(ctx context.Context, address string) *backend {
	b := &backend{address: address}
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
	for {
		began := time.Now()
		err := readiness.Check(b.ctx, timing.checkTimeout)
		if b.ctx.Err() != nil {
			return
		}
		b.record(err)
		kube.Sleep(b.ctx, timing.check-time.Since(began))
	}
}

// record takes a check's result. A server that refuses or is not ready keeps its connections: it may be draining them, and can end them itself.
func (b *backend) record(err error) {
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
