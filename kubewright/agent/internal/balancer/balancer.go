// Package balancer is a node's own TCP proxy to the API servers, so that it depends on no single controller.
package balancer

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"kubewright.invalid/agent/internal/kube"
)

type timing struct{ reread, check, checkTimeout, answer, dialTimeout time.Duration }

var standard = timing{reread: 500 * time.Millisecond, check: time.Second, checkTimeout: 2500 * time.Millisecond, answer: 500 * time.Millisecond, dialTimeout: time.Second}

func Main(ctx context.Context, args []string) error {
	servers := &pool{timing: standard}
	flags := flag.NewFlagSet("balancer", flag.ContinueOnError)
	listen := flags.String("listen", "127.0.0.1:6444", "the `host:port` to listen on")
	flags.StringVar(&servers.file, "backends-file", "", "`file` with one API server's host:port on each line")
	flags.StringVar(&servers.caFile, "ca", "", "`file` with the CAs that the servers are trusted by")
	flags.StringVar(&servers.preferred, "prefer", "", "the `host:port` to use whenever it is healthy")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if servers.file == "" || servers.caFile == "" {
		return errors.New("--backends-file and --ca are required")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := servers.reload(ctx); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	slog.Info("listening", "address", listener.Addr())
	servers.serve(ctx, listener)
	return nil
}

func (p *pool) serve(ctx context.Context, listener net.Listener) {
	context.AfterFunc(ctx, func() { listener.Close() })
	go p.follow(ctx)
	retry := kube.Retry{Task: "accept a connection"}
	for ctx.Err() == nil {
		if client, err := listener.Accept(); err == nil {
			retry.Succeeded()
			go p.forward(client.(*net.TCPConn))
		} else if ctx.Err() == nil {
			kube.Sleep(ctx, retry.Failed(err))
		}
	}
}

func (p *pool) forward(client *net.TCPConn) {
	defer client.Close()
	dialer := net.Dialer{Timeout: p.dialTimeout}
	p.refresh()
	for _, backend := range p.candidates() {
		lease := backend.lease()
		server, err := dialer.DialContext(lease, "tcp", backend.address)
		if err == nil {
			backend.relay(lease, client, server.(*net.TCPConn))
			return
		}
		backend.setHealth(unreachable, err)
	}
}

// relay copies both ways until both have ended, either has failed, or the lease is over.
func (b *backend) relay(lease context.Context, client, server *net.TCPConn) {
	abort := func() {
		client.Close()
		server.Close()
	}
	defer abort()
	b.open.Add(1)
	defer b.open.Add(-1)
	defer context.AfterFunc(lease, abort)()
	pass := func(to *net.TCPConn, from io.Reader) {
		if _, err := io.Copy(to, from); err != nil || to.CloseWrite() != nil {
			abort()
		}
	}
	sent := make(chan struct{})
	go func() {
		pass(server, client)
		close(sent)
	}()
	pass(client, overheard{server, b})
	<-sent
}

// overheard takes each byte from a backend as a sign of life.
type overheard struct {
	source  io.Reader
	backend *backend
}

func (o overheard) Read(buffer []byte) (int, error) {
	count, err := o.source.Read(buffer)
	if count > 0 {
		o.backend.heard.Store(true)
	}
	return count, err
}
