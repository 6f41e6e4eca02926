package main

import (
	"context"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Local is local.Command, without assetPaths and archivePaths.
type Local struct {
	Common
	Interpreter []string `pulumi:"interpreter,optional"`
	Dir         string   `pulumi:"dir,optional"`
}

func (l *Local) run(ctx context.Context, script string, previous output, log logger) (output, error) {
	interpreter := l.Interpreter
	if len(interpreter) == 0 {
		interpreter = []string{"/bin/sh", "-c"}
	}
	// A deadline kills the direct child only. With no WaitDelay, descendants that hold the pipes are waited for.
	process := exec.CommandContext(ctx, interpreter[0], append(slices.Clone(interpreter[1:]), script)...)
	process.Dir = l.Dir
	process.Env = os.Environ()
	for _, variables := range []map[string]string{l.Environment, l.inherited(previous)} {
		for name, value := range variables {
			process.Env = append(process.Env, name+"="+value)
		}
	}
	if l.Stdin != "" {
		process.Stdin = strings.NewReader(l.Stdin)
	}
	return capture(script, l.Logging, log, func(stdout, stderr io.Writer) error {
		process.Stdout, process.Stderr = stdout, stderr
		return process.Run()
	})
}
