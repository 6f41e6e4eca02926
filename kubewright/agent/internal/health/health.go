// Package health waits for things to work, and names the cause when they do not.
package health

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/systemd"
)

type Check func(context.Context) error

const (
	// Patience is for a unit that runs and shows no known fault. A known fault ends the wait at once.
	Patience = 150 * time.Second
	// Brief is for something that should work already.
	Brief = 12 * time.Second
)

// Until retries a check until it passes, returns a *fault.Fault, or time is up. Time counts less while it is Slow.
func Until(ctx context.Context, limit time.Duration, check Check) error {
	last, latest := time.Now(), time.Now().Add(limit+longestExtension)
	for pause := 25 * time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) {
		began := time.Now()
		err := check(ctx)
		spent, wait := time.Since(last), pause
		if last = time.Now(); isSlow(err) {
			// The checks themselves would take a slow machine's time.
			spent, wait = spent/slowest, max(pause, min(time.Since(began), time.Second))
		}
		limit -= spent
		if _, final := errors.AsType[*fault.Fault](err); err == nil || final || limit <= 0 || last.After(latest) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(wait):
		}
	}
}

// Unit waits until a unit that was started at `since` passes its check, but not for one that keeps ending.
func Unit(ctx context.Context, unit string, since time.Time, check Check) error {
	restarts, looked, atWork := -1, time.Now(), false
	var meter workMeter
	err := Until(ctx, Patience, func(ctx context.Context) error {
		err := check(ctx)
		if err == nil || time.Since(looked) < time.Second {
			return Slow(err, atWork)
		}
		status := systemd.Show(ctx, unit)
		if looked = time.Now(); restarts < 0 {
			restarts = status.Restarts
		}
		if status.Restarts >= restarts+2 || status.State == "failed" || status.State == "inactive" {
			return NotRunning(ctx, unit, since)
		}
		atWork = meter.busy(status.PID)
		return Slow(err, atWork)
	})
	return unhealthy(ctx, unit, since, err)
}

// unhealthy makes a Fault of a check's error, unless it is one.
func unhealthy(ctx context.Context, unit string, since time.Time, err error) error {
	if _, named := errors.AsType[*fault.Fault](err); err == nil || named {
		return err
	}
	return &fault.Fault{Code: "unit-unhealthy", Seen: fmt.Sprintf("%s runs but is not healthy: %v", unit, err),
		Fix: "fix what the journal names, then run `pulumi up` again", Evidence: systemd.Journal(ctx, unit, since)}
}

func NotRunning(ctx context.Context, unit string, since time.Time) error {
	return &fault.Fault{Code: "unit-not-running", Seen: unit + " is not running", Cause: "it ends at start, for the reason that its journal gives",
		Fix: "fix that setting in the cluster file or on the host, then run `pulumi up` again", Evidence: systemd.Journal(ctx, unit, since)}
}

// Running is the check of a unit that has no other.
func Running(unit string) Check {
	return func(ctx context.Context) error {
		if status := systemd.Show(ctx, unit); !status.Active() {
			return fmt.Errorf("it is %s", status.State)
		}
		return nil
	}
}

// Client says how to speak to a server. With no CA it verifies nothing, which is for self-signed loopback ports alone.
type Client struct {
	CA, Cert, Key, Token string
}

// StatusError is an answer other than 200.
type StatusError struct {
	Status int
	Body   string
}

func (e *StatusError) Error() string {
	var failing []string
	for line := range strings.Lines(e.Body) {
		if !strings.HasPrefix(line, "[+]") {
			failing = append(failing, strings.TrimSpace(line))
		}
	}
	return fmt.Sprintf("HTTP %d: %s", e.Status, strings.Join(failing, "; "))
}

func (c Client) Get(ctx context.Context, url string) ([]byte, error) {
	config := &tls.Config{InsecureSkipVerify: c.CA == ""}
	var err error
	if c.CA != "" {
		if config.RootCAs, err = Pool(c.CA); err != nil {
			return nil, err
		}
	}
	if c.Cert != "" {
		pair, err := tls.LoadX509KeyPair(c.Cert, c.Key)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{ConnectDone: func(_, _ string, err error) { connected.Store(err == nil) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	client := http.Client{Timeout: 4 * time.Second, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return nil, Slow(err, connected.Load() && os.IsTimeout(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = &StatusError{response.StatusCode, string(body)}
	}
	return body, err
}

func (c Client) Answers(url string) Check {
	return func(ctx context.Context) error {
		_, err := c.Get(ctx, url)
		return err
	}
}

func Pool(path string) (*x509.CertPool, error) {
	text, err := os.ReadFile(path)
	pool := x509.NewCertPool()
	if err == nil && !pool.AppendCertsFromPEM(text) {
		err = fmt.Errorf("%s holds no certificate", path)
	}
	return pool, err
}

// Certificate returns the first one in a PEM text, or nil.
func Certificate(text []byte) *x509.Certificate {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			return certificate
		}
	}
	return nil
}
