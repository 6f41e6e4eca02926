package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"
)

// serveAll listens everywhere before it answers anywhere, so one port that answers vouches for the others.
func serveAll(ctx context.Context, addresses []string, out io.Writer) error {
	var listeners []net.Listener
	for _, address := range addresses {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		listeners = append(listeners, listener)
	}
	ended := make(chan error, len(listeners))
	for _, listener := range listeners {
		go func() { ended <- serve(ctx, listener, out) }()
	}
	return <-ended
}

func serve(ctx context.Context, listener net.Listener, out io.Writer) error {
	name, err := os.Hostname()
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, name) })
	routes.HandleFunc("GET /bytes/{count}", sendBytes)
	logger := log.New(out, "", 0)
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		logger.Printf("%s %s from %s", r.Method, r.URL.EscapedPath(), r.RemoteAddr)
		routes.ServeHTTP(w, r)
	})}
	context.AfterFunc(ctx, func() { server.Close() })
	logger.Printf("%s is serving on %s", name, listener.Addr())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func sendBytes(w http.ResponseWriter, r *http.Request) {
	count, err := strconv.ParseInt(r.PathValue("count"), 10, 64)
	if err != nil || count < 0 {
		http.Error(w, "not a number of bytes", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Length", strconv.FormatInt(count, 10))
	_, _ = io.CopyN(w, filler{}, count)
}

type filler struct{}

func (filler) Read(buffer []byte) (int, error) {
	for i := range buffer {
		buffer[i] = 'x'
	}
	return len(buffer), nil
}
