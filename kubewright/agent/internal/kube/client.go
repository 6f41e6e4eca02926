// Package kube is as much of a Kubernetes API client as the agent needs.
package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// Config names a server and the files to reach it with. Without a CertFile the client is anonymous.
type Config struct {
	Server, CAFile, CertFile, KeyFile string
	// HTTP1 is for etcd's peer port, which agrees to HTTP/2 and then does not speak it.
	HTTP1 bool
}

func (c *Config) Flags(flags *flag.FlagSet) {
	flags.StringVar(&c.Server, "server", c.Server, "the API server's https:// `URL`")
	flags.StringVar(&c.CAFile, "ca", c.CAFile, "`file` with the CAs that the server is trusted by")
	flags.StringVar(&c.CertFile, "cert", c.CertFile, "`file` with the client certificate")
	flags.StringVar(&c.KeyFile, "key", c.KeyFile, "`file` with the client key (default: the certificate's file)")
}

// Validate refuses flags that no amount of retrying could make work.
func (c *Config) Validate() error {
	if err := RequireHTTPS("--server", c.Server); err != nil {
		return err
	}
	if c.CAFile == "" || c.CertFile == "" {
		return errors.New("--ca and --cert are required")
	}
	return nil
}

type Client struct {
	config     Config
	generation atomic.Pointer[generation]
}

// A generation is a pool of connections that are dropped together.
type generation struct {
	transport *http.Transport
	ctx       context.Context
	end       context.CancelFunc
}

func New(config Config) *Client {
	client := &Client{config: config}
	client.generation.Store(newGeneration(config))
	return client
}

func newGeneration(config Config) *generation {
	ctx, end := context.WithCancel(context.Background())
	return &generation{ctx: ctx, end: end, transport: &http.Transport{
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			if config.HTTP1 {
				return config.dial(ctx, address, "http/1.1")
			}
			return config.dial(ctx, address, "h2", "http/1.1")
		},
		ForceAttemptHTTP2: true,
		IdleConnTimeout:   time.Minute,
		HTTP2:             &http.HTTP2Config{SendPingTimeout: 3 * time.Second, PingTimeout: 5 * time.Second},
	}}
}

// Do sends one request, bounded by ctx alone. A status of any kind is an answer, not an error.
func (c *Client) Do(ctx context.Context, method, path, contentType string, body []byte) (status int, answer []byte, err error) {
	err = c.exchange(ctx, method, path, contentType, body, func(response *http.Response) (err error) {
		status = response.StatusCode
		answer, err = io.ReadAll(response.Body)
		return err
	})
	return status, answer, err
}

func (c *Client) exchange(ctx context.Context, method, path, contentType string, body []byte, read func(*http.Response) error) error {
	current := c.generation.Load()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if method == http.MethodGet {
		// A watch would keep a dropped connection open for minutes. A write is left to finish.
		defer context.AfterFunc(current.ctx, cancel)()
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.config.Server, "/")+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if request.URL.Scheme != "https" {
		return RequireHTTPS("the server", c.config.Server)
	}
	request.Header.Set("Accept", "application/json, */*")
	request.Header.Set("User-Agent", "kubewright-agent")
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := current.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	err = read(response)
	response.Body.Close()
	// A connection keeps the certificate of its handshake, however long ago that expired.
	if response.StatusCode == http.StatusUnauthorized && c.generation.CompareAndSwap(current, newGeneration(c.config)) {
		current.end()
		current.transport.CloseIdleConnections()
	}
	return err
}

// Refusal describes an answer that was not the one hoped for.
func Refusal(status int, answer []byte) error {
	var details struct{ Message string }
	if json.Unmarshal(answer, &details) != nil || details.Message == "" {
		details.Message = http.StatusText(status)
	}
	return fmt.Errorf("the API server answers %d: %s", status, details.Message)
}
