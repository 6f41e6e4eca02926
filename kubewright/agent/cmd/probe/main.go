// probe is the workload of a cluster's smoke test: a small HTTP server, and a client that says which layer failed.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

const defaultPatience = 30 * time.Second

var errUsage = errors.New("usage: probe serve [ADDR...] | get URL [SECONDS] | denied URL OPEN_URL SECONDS | cat FILE | sleep")

// The exit statuses by which the smoke test knows the layer that failed. render/smoke_test.py has the same.
const (
	notDenied    = 3
	noSuchName   = 4
	noDNS        = 5
	noConnection = 6
	noTransfer   = 7
)

type layerError struct {
	status int
	error
}

func exitStatus(err error) int {
	var layer layerError
	switch {
	case errors.As(err, &layer):
		return layer.status
	case errors.Is(err, errUsage):
		return 2
	}
	return 1
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	if err := run(ctx, os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(exitStatus(err))
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	if len(args) == 0 {
		return errUsage
	}
	switch verb, args := args[0], args[1:]; {
	case verb == "serve" && len(args) == 0:
		return serveAll(ctx, []string{":8080"}, out)
	case verb == "serve":
		return serveAll(ctx, args, out)
	case verb == "get" && len(args) == 1:
		return get(ctx, args[0], defaultPatience, out)
	case verb == "get" && len(args) == 2:
		patience, err := seconds(args[1])
		if err != nil {
			return err
		}
		return get(ctx, args[0], patience, out)
	case verb == "denied" && len(args) == 3:
		patience, err := seconds(args[2])
		if err != nil {
			return err
		}
		return denied(ctx, args[0], args[1], patience, out)
	case verb == "cat" && len(args) == 1:
		content, err := os.ReadFile(args[0])
		if err == nil {
			_, err = out.Write(content)
		}
		return err
	case verb == "sleep" && len(args) == 0:
		<-ctx.Done()
		return nil
	}
	return errUsage
}

func seconds(text string) (time.Duration, error) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || !(number > 0 && number < 1e6) {
		return 0, fmt.Errorf("%q is not a number of seconds\n%w", text, errUsage)
	}
	return time.Duration(number * float64(time.Second)), nil
}
