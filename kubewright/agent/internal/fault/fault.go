// Package fault is how a step says what went wrong: what was seen, the likely cause, and what to do.
package fault

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	LogFile       = "/var/log/kubewright/steps.log"
	logLimit      = 4 << 20
	evidenceLines = 8
	lineLimit     = 240
)

// Fault is a named failure. docs/troubleshooting.md lists every Code.
type Fault struct {
	Code, Seen, Cause, Fix string
	// Evidence is shown from its end, and logged whole.
	Evidence []string
}

func (f *Fault) Error() string { return f.Seen }

// Of returns err as a Fault, making one of an error that nobody foresaw.
func Of(err error) *Fault {
	if known, ok := errors.AsType[*Fault](err); ok {
		return known
	}
	return &Fault{Code: "step-failed", Seen: err.Error(), Fix: "run `pulumi up` again; if it fails the same way, read the full log"}
}

var trace = log.New(io.Discard, "", 0)

// StartLog keeps a trace of the step on the node, and on stderr too with KUBEWRIGHT_TRACE set.
func StartLog(step string, args []string) {
	var sinks []io.Writer
	if info, err := os.Stat(LogFile); err == nil && info.Size() > logLimit {
		_ = os.Rename(LogFile, LogFile+".1")
	}
	_ = os.MkdirAll(filepath.Dir(LogFile), 0o700)
	if file, err := os.OpenFile(LogFile, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		sinks = append(sinks, file)
	}
	if os.Getenv("KUBEWRIGHT_TRACE") != "" {
		sinks = append(sinks, os.Stderr)
	}
	trace = log.New(io.MultiWriter(sinks...), "", log.LstdFlags|log.Lmicroseconds|log.LUTC)
	Log("== %s %s", step, strings.Join(args, " "))
}

func Log(format string, args ...any) { trace.Print(Redact(fmt.Sprintf(format, args...))) }

var secrets = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)|\b[a-z0-9]{6}\.[a-z0-9]{16}\b|eyJ[\w-]+\.[\w-]+\.[\w-]+`)

// Redact hides private keys, bootstrap tokens and service-account tokens.
func Redact(text string) string { return secrets.ReplaceAllString(text, "[redacted]") }

// Report is at most 14 lines, so that Pulumi's own frame around it stays under 20.
func Report(node string, err error) string {
	f := Of(err)
	Log("failed [%s]: %s\n%s", f.Code, f.Seen, strings.Join(f.Evidence, "\n"))
	lines := []string{fmt.Sprintf("%s: %s [%s]", node, oneLine(f.Seen, 2*lineLimit), f.Code)}
	if f.Cause != "" {
		lines = append(lines, "  Likely cause: "+oneLine(f.Cause, 2*lineLimit))
	}
	lines = append(lines, "  What to do: "+oneLine(f.Fix, 2*lineLimit))
	evidence := strings.FieldsFunc(Redact(strings.Join(f.Evidence, "\n")), func(r rune) bool { return r == '\n' })
	for _, line := range evidence[max(0, len(evidence)-evidenceLines):] {
		lines = append(lines, "  | "+oneLine(line, lineLimit))
	}
	return strings.Join(append(lines, fmt.Sprintf("  Full log: %s on %s", LogFile, node)), "\n")
}

func oneLine(text string, limit int) string {
	runes := []rune(strings.Join(strings.Fields(Redact(text)), " "))
	if len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return string(runes)
}
