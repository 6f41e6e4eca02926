// Package systemd runs the node's tools, and above all systemctl and journalctl.
package systemd

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
)

// Path has the host's own tools first: a newer nft can write rules that crash an older one.
const Path = "/usr/sbin:/usr/bin:/sbin:/bin:" + disk.Bin

func init() { _ = os.Setenv("PATH", Path) }

// Run returns both streams. The tool sees nothing of the login's environment, its proxy settings least of all.
func Run(ctx context.Context, name string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, name, args...)
	command.Env = []string{"PATH=" + Path, "LC_ALL=C", "HOME=/root"}
	command.WaitDelay = time.Second
	output, err := command.CombinedOutput()
	text := strings.TrimSpace(string(output))
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, text)
	}
	return text, err
}

// Change is Run for a tool that changes something, which the step's log should tell.
func Change(ctx context.Context, name string, args ...string) error {
	fault.Log("run %s %s", name, strings.Join(args, " "))
	_, err := Run(ctx, name, args...)
	if err != nil {
		fault.Log("%v", err)
	}
	return err
}

func Has(tool string) bool {
	_, err := exec.LookPath(tool)
	return err == nil
}

type Status struct {
	State    string
	Restarts int
	PID      int
	DropIns  []string
	// Invocation is new at every start.
	Invocation string
	// Started is when its last process did.
	Started time.Time
}

func (s Status) Active() bool { return s.State == "active" }

// Continues holds if it still runs the process that it ran then.
func (s Status) Continues(then Status) bool { return s.Active() && s.Invocation == then.Invocation }

// RestartedWithin holds if systemd itself has started it again, that short a time ago.
func (s Status) RestartedWithin(span time.Duration) bool {
	return s.Restarts > 0 && time.Since(s.Started) < span
}

// timeOf reads microseconds of the monotonic clock, which setting the time does not move.
func timeOf(stamp string) time.Time {
	var now unix.Timespec
	micros, _ := strconv.ParseInt(stamp, 10, 64)
	if micros == 0 || unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) != nil {
		return time.Time{}
	}
	return time.Now().Add(time.Duration(micros*1000 - now.Nano()))
}

// BootStamp tells systemd's start from its others under the same kernel.
func BootStamp(ctx context.Context) (string, error) {
	return Run(ctx, "systemctl", "show", "--value", "--property=UserspaceTimestampMonotonic")
}

func Booted(ctx context.Context) time.Time {
	stamp, _ := BootStamp(ctx)
	return timeOf(stamp)
}

// RestartsSince counts the times that systemd has started the unit again by itself.
func RestartsSince(ctx context.Context, unit string, since time.Time) int {
	const scheduled = "5eb03494b6584870a536b337290809b3" // SD_MESSAGE_UNIT_RESTART_SCHEDULED
	text, _ := Run(ctx, "journalctl", "--no-pager", "--output=json", "--output-fields=MESSAGE_ID", fmt.Sprintf("--since=@%d", since.Unix()),
		"UNIT="+unit, "MESSAGE_ID="+scheduled)
	return strings.Count(text, scheduled)
}

func Show(ctx context.Context, unit string) Status {
	text, _ := Run(ctx, "systemctl", "show", "--property=ActiveState,NRestarts,MainPID,DropInPaths,InvocationID,ExecMainStartTimestampMonotonic", unit)
	var status Status
	for line := range strings.Lines(text) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); key {
		case "ActiveState":
			status.State = value
		case "NRestarts":
			status.Restarts, _ = strconv.Atoi(value)
		case "MainPID":
			status.PID, _ = strconv.Atoi(value)
		case "InvocationID":
			status.Invocation = value
		case "ExecMainStartTimestampMonotonic":
			status.Started = timeOf(value)
		case "DropInPaths":
			status.DropIns = strings.Fields(value)
		}
	}
	return status
}

var (
	telling = regexp.MustCompile(`(?i)^[EF]\d{4} |error|fatal|panic|failed|denied|refused|unknown|invalid`)
	// Usage text follows a bad flag and is full of telling words; systemd's own lines only repeat that it ended.
	noise  = regexp.MustCompile(`^\s|^--|^[IW]\d{4} |"level":"info"|level=info|Failed with result|Scheduled restart|Failed to (adjust OOM|attach)`)
	prefix = regexp.MustCompile(`^[EF]\d{4} [\d:.]+ +\d+ `)
)

// Journal returns the unit's distinct lines that matter, oldest first, and logs the rest.
func Journal(ctx context.Context, unit string, since time.Time) []string {
	text, _ := Run(context.WithoutCancel(ctx), "journalctl", "--unit", unit, "--no-pager", "--output=cat", "--lines=1500",
		fmt.Sprintf("--since=@%d", since.Unix()))
	fault.Log("journal of %s:\n%s", unit, text)
	return Telling(strings.Split(text, "\n"))
}

func Telling(lines []string) []string {
	var kept []string
	for _, line := range lines {
		if telling.MatchString(line) && !noise.MatchString(line) {
			line = prefix.ReplaceAllString(line, "")
			kept = append(slices.DeleteFunc(kept, func(seen string) bool { return seen == line }), line)
		}
	}
	if len(kept) == 0 {
		return lines[max(0, len(lines)-4):]
	}
	return kept
}
