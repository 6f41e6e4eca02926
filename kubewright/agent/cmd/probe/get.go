package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

const (
	// attemptTimeout is for the name, for the connection, and for each part of the answer.
	attemptTimeout = 2 * time.Second
	retryPause     = 100 * time.Millisecond
	longestShown   = 1024
)

var ports = map[string]string{"http": "80", "https": "443"}

// get lets its last attempt run to the end, so that the error is that of the network and not of the deadline.
func get(ctx context.Context, target string, patience time.Duration, out io.Writer) error {
	parsed, err := url.Parse(target)
	if err != nil || parsed.Hostname() == "" || ports[parsed.Scheme] == "" {
		return fmt.Errorf("%q is not an http:// or https:// URL\n%w", target, errUsage)
	}
	deadline := time.Now().Add(patience)
	for {
		shown, err := attempt(ctx, parsed)
		if err == nil {
			_, err = out.Write(shown)
			return err
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(retryPause)
	}
}

// dialNameServer is nil but in tests.
var dialNameServer func(ctx context.Context, network, address string) (net.Conn, error)

func lookUp(ctx context.Context, name string) ([]string, error) {
	// A resolver of its own: a shared one would join a look-up that is still waiting for a lost answer.
	resolver := &net.Resolver{PreferGo: true, Dial: dialNameServer}
	addresses, err := resolver.LookupHost(ctx, name)
	if err == nil {
		return addresses, nil
	}
	status := noDNS
	if answer := new(net.DNSError); errors.As(err, &answer) && answer.IsNotFound {
		status = noSuchName
	}
	return nil, layerError{status, fmt.Errorf("dns: %w", err)}
}

// attempt returns what to print, or an error that starts with the layer that failed.
func attempt(ctx context.Context, target *url.URL) ([]byte, error) {
	looking, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	addresses, err := lookUp(looking, target.Hostname())
	if err != nil {
		return nil, err
	}
	var connection net.Conn
	for _, address := range addresses {
		if connection, err = (&net.Dialer{Timeout: attemptTimeout}).DialContext(ctx, "tcp", net.JoinHostPort(address, cmp.Or(target.Port(), ports[target.Scheme]))); err == nil {
			break
		}
	}
	if err != nil {
		return nil, layerError{noConnection, fmt.Errorf("connect: %w", err)}
	}
	defer connection.Close()
	shown, err := transfer(ctx, flowing{connection}, target)
	if err != nil {
		return nil, layerError{noTransfer, fmt.Errorf("transfer: %w", err)}
	}
	return shown, nil
}

// flowing is a connection that may be slow, but not silent.
type flowing struct{ net.Conn }

func (c flowing) Read(buffer []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(attemptTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(buffer)
}

func transfer(ctx context.Context, connection net.Conn, target *url.URL) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	transport := http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return connection, nil },
		DisableKeepAlives: true, DisableCompression: true,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answers %s", response.Status)
	}
	head, err := io.ReadAll(io.LimitReader(response.Body, longestShown))
	var more int64
	if err == nil {
		more, err = io.Copy(io.Discard, response.Body)
	}
	length := int64(len(head)) + more
	if err != nil {
		return nil, fmt.Errorf("after %d bytes: %w", length, err)
	}
	if more > 0 {
		return fmt.Appendln(nil, length), nil
	}
	return head, nil
}
