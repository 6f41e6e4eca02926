// probe is the workload that proves a cluster: a small HTTP server, and a client that says which layer failed.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

const defaultPatience = 30 * time.Second

var errUsage = errors.New("usage: probe serve [ADDR] | get URL [SECONDS] | cat FILE | sleep")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	if err := run(ctx, os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		if errors.Is(err, errUsage) {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	if len(args) == 0 {
		return errUsage
	}
	switch verb, args := args[0], args[1:]; {
	case verb == "serve" && len(args) <= 1:
		listener, err := net.Listen("tcp", append(args, ":8080")[0])
		if err != nil {
			return err
		}
		return serve(ctx, listener, out)
	case verb == "get" && len(args) == 1:
		return get(ctx, args[0], defaultPatience, out)
	case verb == "get" && len(args) == 2:
		seconds, err := strconv.ParseFloat(args[1], 64)
		if err != nil || !(seconds > 0 && seconds < 1e6) {
			return fmt.Errorf("%q is not a number of seconds\n%w", args[1], errUsage)
		}
		return get(ctx, args[0], time.Duration(seconds*float64(time.Second)), out)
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
