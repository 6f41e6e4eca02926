package health

import (
	"context"
	"errors"
	"net"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"kubewright.invalid/agent/internal/fault"
)

// On synctest's clock, which moves only while all goroutines sleep.
func TestAWaitLastsLongerOnlyWhileItsSubjectIsAtWork(t *testing.T) {
	for _, each := range []struct {
		name                  string
		limit, works, expires time.Duration
	}{
		{"stuck", Brief, 0, Brief},
		{"at work", Brief, time.Hour, slowest * Brief},
		{"stuck after a minute of work", Brief, time.Minute, time.Minute + Brief - time.Minute/slowest},
		{"at work without end", Patience, time.Hour, Patience + longestExtension},
		{"one try", 0, time.Hour, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			err := Until(t.Context(), each.limit, func(context.Context) error {
				time.Sleep(time.Millisecond)
				return Slow(errors.New("not yet"), time.Since(began) < each.works)
			})
			if took := time.Since(began); err == nil || (took-each.expires).Abs() > time.Second {
				t.Errorf("%s: %v after %s, not after %s", each.name, err, took, each.expires)
			}
		})
	}
}

func TestAFaultOrASuccessIsNeverSlow(t *testing.T) {
	if Slow(nil, true) != nil || isSlow(Slow(&fault.Fault{}, true)) {
		t.Error("it was marked")
	}
}

func TestAProcessThatComputesIsBusyAndOneThatSleepsIsNot(t *testing.T) {
	for script, busy := range map[string]bool{"while :; do :; done": true, "exec sleep 600": false} {
		process := exec.CommandContext(t.Context(), "sh", "-c", script)
		if err := process.Start(); err != nil {
			t.Fatal(err)
		}
		var meter workMeter
		if meter.busy(process.Process.Pid) {
			t.Errorf("%s: the first look has nothing to compare with", script)
		}
		err := Until(t.Context(), time.Minute, func(context.Context) error {
			if time.Sleep(100 * time.Millisecond); meter.busy(process.Process.Pid) != busy {
				return errors.New("it was never seen so")
			}
			return nil
		})
		if _, _ = process.Process.Kill(), process.Wait(); err != nil {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func TestAServerThatTakesTheConnectionIsSlowAndNoFirewallIsBlamed(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	servers := []string{listener.Addr().String()}
	errs := Client{}.Ask(t.Context(), servers, "/")
	if cause := Unreachable("api", servers, errs).Cause; !isSlow(errs[0]) || !strings.Contains(cause, "takes connections") {
		t.Errorf("%v: %s", errs[0], cause)
	}
	listener.Close()
	if err := (Client{}).Ask(t.Context(), servers, "/")[0]; err == nil || isSlow(err) {
		t.Errorf("a closed port gives %v", err)
	}
}
