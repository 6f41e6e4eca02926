package kube

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/url"
	"os"
	"time"
)

const handshakeTimeout = 10 * time.Second

// RequireHTTPS refuses the value of a setting unless it is an https URL.
func RequireHTTPS(setting, value string) error {
	if parsed, err := url.Parse(value); err != nil || parsed.Scheme != "https" || parsed.Host == "" {
		return fmt.Errorf("%s must be an https:// URL, not %q", setting, value)
	}
	return nil
}

// dial reads the files anew each time: they rotate, and may not exist when a daemon starts.
func (c Config) dial(ctx context.Context, address string, protocols ...string) (net.Conn, error) {
	authorities, err := os.ReadFile(c.CAFile)
	if err != nil {
		return nil, err
	}
	settings := &tls.Config{RootCAs: x509.NewCertPool(), NextProtos: protocols, MinVersion: tls.VersionTLS12}
	if !settings.RootCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s holds no PEM certificate", c.CAFile)
	}
	if c.CertFile != "" {
		pair, err := c.keyPair()
		if err != nil {
			return nil, err
		}
		// Sent whichever CAs the server lists, so that a wrong one gives a 401 and not an anonymous request.
		settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: handshakeTimeout}, Config: settings}
	return dialer.DialContext(ctx, "tcp", address)
}

func (c Config) keyPair() (pair tls.Certificate, err error) {
	certificate, err := os.ReadFile(c.CertFile)
	if err != nil {
		return pair, err
	}
	key := certificate
	if c.KeyFile != "" && c.KeyFile != c.CertFile {
		if key, err = os.ReadFile(c.KeyFile); err != nil {
			return pair, err
		}
	}
	if pair, err = tls.X509KeyPair(certificate, key); err != nil {
		return pair, fmt.Errorf("%s: %w", c.CertFile, err)
	}
	return pair, nil
}
