package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
)

type output struct{ stdout, stderr string }

// logger shows a line beside the resource. Info is a passing status; anything else stays.
type logger func(severity diag.Severity, line string)

// transcript is both streams in the order of their arrival.
type transcript struct {
	sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(data []byte) (int, error) {
	t.Lock()
	defer t.Unlock()
	return t.text.Write(data)
}

// capture records what `execute` writes. Its error quotes the script and all the output, whatever `logging` says.
func capture(script string, logging *string, log logger, execute func(stdout, stderr io.Writer) error) (output, error) {
	lines, shown := io.Pipe()
	var reader sync.WaitGroup
	reader.Go(func() {
		// As in the official plugin, a line over 64 KiB ends this loop and so blocks the command for ever.
		for scanner := bufio.NewScanner(lines); scanner.Scan(); {
			log(diag.Info, scanner.Text())
		}
	})
	var stdout, stderr strings.Builder
	var both transcript
	sink := func(stream string, own io.Writer) io.Writer {
		if logging == nil || *logging == stream || *logging == "stdoutAndStderr" {
			return io.MultiWriter(own, &both, shown)
		}
		return io.MultiWriter(own, &both)
	}
	err := execute(sink("stdout", &stdout), sink("stderr", &stderr))
	shown.Close()
	reader.Wait()
	if err != nil {
		return output{}, fmt.Errorf("%w: running %q:\n%s", err, script, both.text.String())
	}
	return output{strings.TrimSuffix(stdout.String(), "\n"), strings.TrimSuffix(stderr.String(), "\n")}, nil
}
