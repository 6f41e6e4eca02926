package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
)

// Remote is remote.Command.
type Remote struct {
	Common
	Connection Connection `pulumi:"connection"`
}

// run heeds ctx only while it dials, and leaves the connection open until the plugin exits: the official one does too.
func (r *Remote) run(ctx context.Context, script string, previous output, log logger) (output, error) {
	client, err := r.Connection.dial(ctx, log)
	if err != nil {
		return output{}, err
	}
	session, err := client.NewSession()
	if err != nil {
		return output{}, err
	}
	defer session.Close()
	for name, value := range r.Environment {
		if err := session.Setenv(name, value); err != nil {
			return output{}, fmt.Errorf("could not set environment variable %q: %w", name, err)
		}
	}
	for name, value := range r.inherited(previous) {
		if session.Setenv(name, value) != nil {
			log(diag.Warning, fmt.Sprintf("The server's AcceptEnv does not allow %s.", name))
		}
	}
	if r.Stdin != "" {
		session.Stdin = strings.NewReader(r.Stdin)
	}
	return capture(script, r.Logging, log, func(stdout, stderr io.Writer) error {
		session.Stdout, session.Stderr = stdout, stderr
		return session.Run(script)
	})
}
