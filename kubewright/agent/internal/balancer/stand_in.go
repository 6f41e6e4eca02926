package balancer

import (
	"context"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"kubewright.invalid/agent/internal/kube"
)

// StandIn passes the connections to one API server's address on to the others, until its context ends.
//
// The kernel prefers a socket with an address to the API server's own, which listens on all. One that does not share
// its port keeps it until it stops, and that is when this gets it.
func StandIn(ctx context.Context, address, backendsFile, caFile string) error {
	servers := &pool{timing: standard, file: backendsFile, caFile: caFile}
	if err := servers.reload(ctx); err != nil {
		return err
	}
	sharing := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		return socket.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	}}
	go func() {
		for pause := time.Duration(0); kube.Sleep(ctx, pause); pause = 20 * time.Millisecond {
			if listener, err := sharing.Listen(ctx, "tcp4", address); err == nil {
				servers.serve(ctx, listener)
			}
		}
	}()
	return nil
}
