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
	// Artifact names one that arrived damaged, so that the operator's side can drop its copy, or a snapshot
	// that is sound all the same.
	Artifact string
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

// Summary is a Fault as the operator gets it: redacted, and cut to size.
type Summary struct {
	Code     string `json:"code"`
	Seen     string `json:"seen"`
	Cause    string `json:"cause"`
	Fix      string `json:"fix"`
	Evidence string `json:"evidence"`
	Log      string `json:"log"`
	Artifact string `json:"artifact,omitempty"`
}

func Summarize(node string, err error) Summary {
	f := Of(err)
	evidence := strings.FieldsFunc(Redact(strings.Join(f.Evidence, "\n")), func(r rune) bool { return r == '\n' })
	evidence = evidence[max(0, len(evidence)-evidenceLines):]
	for index, line := range evidence {
		evidence[index] = oneLine(line, lineLimit)
	}
	return Summary{Code: f.Code, Seen: oneLine(f.Seen, 2*lineLimit), Cause: oneLine(f.Cause, 2*lineLimit), Fix: oneLine(f.Fix, 2*lineLimit),
		Evidence: strings.Join(evidence, "\n"), Log: LogFile + " on " + node, Artifact: Redact(f.Artifact)}
}

// Report is at most 14 lines, so that Pulumi's own frame around it stays under 20.
func Report(node string, err error) string {
	f, s := Of(err), Summarize(node, err)
	Log("failed [%s]: %s\n%s", f.Code, f.Seen, strings.Join(f.Evidence, "\n"))
	lines := []string{fmt.Sprintf("%s: %s [%s]", node, s.Seen, s.Code)}
	if s.Cause != "" {
		lines = append(lines, "  Likely cause: "+s.Cause)
	}
	lines = append(lines, "  What to do: "+s.Fix)
	if s.Evidence != "" {
		lines = append(lines, "  | "+strings.ReplaceAll(s.Evidence, "\n", "\n  | "))
	}
	return strings.Join(append(lines, "  Full log: "+s.Log), "\n")
}

func oneLine(text string, limit int) string {
	runes := []rune(strings.Join(strings.Fields(Redact(text)), " "))
	if len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return string(runes)
}
