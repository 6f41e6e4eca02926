package kube

import (
	"context"
	"io"
	"net"
	"net/http"
	"time"
)

// Readiness asks one API server, anonymously, whether it is ready.
type Readiness struct {
	url       string
	transport *http.Transport
}

func NewReadiness(url, caFile string) *Readiness {
	return &Readiness{url: url, transport: &http.Transport{
		// The API server closes an anonymous HTTP/2 connection after each request, which would cost it a handshake per check.
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return Config{CAFile: caFile}.dial(ctx, address, "http/1.1")
		},
	}}
}

// Check returns nil if the server is ready, or is up and will not tell strangers.
func (r *Readiness) Check(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return err
	}
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	switch response.StatusCode {
	case http.StatusOK, http.StatusUnauthorized, http.StatusForbidden:
		return nil
	}
	return Refusal(response.StatusCode, nil)
}

func (r *Readiness) Close() { r.transport.CloseIdleConnections() }
