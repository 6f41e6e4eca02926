package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"time"
)

// silence is long enough for the second SYN, which leaves after a second.
const silence = 1200 * time.Millisecond

// enforcerPatience is for an enforcer that lets a new pod's first moments pass. Tests shorten it.
var enforcerPatience = 10 * time.Second

var errAnswers = layerError{notDenied, errors.New("policy: the port that is denied takes connections")}

// denied passes if nothing takes a connection at one URL, while another of the same server answers before and after.
func denied(ctx context.Context, closed, open string, patience time.Duration, out io.Writer) error {
	target, err := url.Parse(closed)
	if err != nil || target.Port() == "" {
		return fmt.Errorf("%q is not a URL with a port\n%w", closed, errUsage)
	}
	if err := get(ctx, open, patience, io.Discard); err != nil {
		return err
	}
	for deadline := time.Now().Add(enforcerPatience); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(retryPause) {
		// Apart from the connection, so that a failed look-up is not taken for a denial.
		addresses, err := lookUp(ctx, target.Hostname())
		if err != nil {
			return err
		}
		connection, err := net.DialTimeout("tcp", net.JoinHostPort(addresses[0], target.Port()), silence)
		if err != nil {
			return get(ctx, open, attemptTimeout, out)
		}
		connection.Close()
	}
	return errAnswers
}
