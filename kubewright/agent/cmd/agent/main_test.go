package main

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
)

// stateVariable makes this program the agent, with that folder as its state and a few commands that touch nothing.
const stateVariable = "KUBEWRIGHT_TEST_STATE"

func TestMain(m *testing.M) {
	if disk.State = os.Getenv(stateVariable); disk.State == "" {
		os.Exit(m.Run())
	}
	const token = "abcdef.0123456789abcdef"
	returns := func(err error) command { return func(context.Context, []string) error { return err } }
	steps = map[string]command{"step": returns(nil)}
	queries = map[string]command{"works": returns(nil), "surprises": returns(errors.New("odd")),
		"fails": returns(&fault.Fault{Code: "artifact-damaged", Seen: "saw\n" + token, Cause: "as " + token, Fix: "drop " + token,
			Evidence: []string{"0\n1\n2\n3\n4\n5\n6", "7", "8  " + token}, Artifact: "etcd-3"})}
	main()
}

func run(t *testing.T, name string, env ...string) (stdout, stderr string, status int) {
	state := t.TempDir()
	if err := os.WriteFile(state+"/name", []byte("a"), 0o600); err != nil {
		t.Fatal(err)
	}
	var out, report strings.Builder
	agent := exec.CommandContext(t.Context(), os.Args[0], name)
	agent.Env, agent.Stdout, agent.Stderr = append(env, stateVariable+"="+state), &out, &report
	_ = agent.Run()
	return out.String(), report.String(), agent.ProcessState.ExitCode()
}

func faultIn(t *testing.T, stdout string) map[string]string {
	var answer map[string]map[string]string
	line, prefixed := strings.CutPrefix(stdout, "\nkubewright: ")
	if err := json.Unmarshal([]byte(line), &answer); err != nil || !prefixed || strings.Count(line, "\n") != 1 {
		t.Fatalf("%v in %q", err, stdout)
	}
	return answer["fault"]
}

func TestAFailureIsAlsoAnAnswerOnlyUnderAProtocol(t *testing.T) {
	const log = "/var/log/kubewright/steps.log on a"
	for name, each := range map[string]struct {
		report string
		answer map[string]string
	}{
		"fails": {"a: saw [redacted] [artifact-damaged]\n  Likely cause: as [redacted]\n  What to do: drop [redacted]\n" +
			"  | 1\n  | 2\n  | 3\n  | 4\n  | 5\n  | 6\n  | 7\n  | 8 [redacted]\n  Full log: " + log + "\n",
			map[string]string{"code": "artifact-damaged", "seen": "saw [redacted]", "cause": "as [redacted]", "fix": "drop [redacted]",
				"evidence": "1\n2\n3\n4\n5\n6\n7\n8 [redacted]", "log": log, "artifact": "etcd-3"}},
		"surprises": {"a: odd [step-failed]\n  What to do: run `pulumi up` again; if it fails the same way, read the full log\n  Full log: " + log + "\n",
			map[string]string{"code": "step-failed", "seen": "odd", "cause": "", "evidence": "", "log": log,
				"fix": "run `pulumi up` again; if it fails the same way, read the full log"}},
	} {
		if stdout, stderr, status := run(t, name); stdout != "" || stderr != each.report || status != 1 {
			t.Errorf("%s, with no protocol: %q, %q, status %d", name, stdout, stderr, status)
		}
		if stdout, stderr, status := run(t, name, "KUBEWRIGHT_PROTOCOL=2"); !maps.Equal(faultIn(t, stdout), each.answer) || stderr != each.report || status != 1 {
			t.Errorf("%s: %q, %q, status %d", name, stdout, stderr, status)
		}
	}
}

func TestAStepRefusesAnotherProtocolAndAQueryDoesNot(t *testing.T) {
	stdout, _, status := run(t, "step", "KUBEWRIGHT_PROTOCOL=3")
	if got := faultIn(t, stdout); got["code"] != "agent-outdated" || got["fix"] != "run `pulumi up`, which installs this release's agent" || status != 1 {
		t.Errorf("%v, status %d", got, status)
	}
	if stdout, stderr, status := run(t, "works", "KUBEWRIGHT_PROTOCOL=3"); stdout+stderr != "" || status != 0 {
		t.Errorf("%q, %q, status %d", stdout, stderr, status)
	}
}

func TestANodeLeavesUnderAnyProtocol(t *testing.T) {
	for given, other := range map[string]bool{"": false, "2": false, "1": true, "3": true} {
		t.Setenv("KUBEWRIGHT_PROTOCOL", given)
		for step, strict := range map[string]bool{"activate": true, "reboot": true, "receive": true, "stage": true, "retire": false, "uninstall": false} {
			if err := checkProtocol(step); (err != nil) != (other && strict) {
				t.Errorf("%s under %q: %v", step, given, err)
			}
		}
	}
}
