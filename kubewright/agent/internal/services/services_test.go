package services

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"kubewright.invalid/agent/internal/systemd"
)

const (
	filled  = "endpoint-AAAAAAAA-default/web/tcp/__10.0.0.1/80"
	dead    = "endpoint-BBBBBBBB-default/web/tcp/__10.0.0.2/80"
	retired = "endpoint-CCCCCCCC-default/kubernetes/tcp/https__10.0.0.3/6443"
	rules   = `table ip kube-proxy {
		chain services { }
		chain ` + filled + ` { meta l4proto tcp dnat to 10.0.0.1:80; }
		chain ` + dead + ` { }
		chain ` + retired + ` { }
		chain service-DDDDDDDD-default/web/tcp/ { numgen random mod 2 vmap { 0 : goto ` + filled + `, 1 : goto ` + dead + ` }; }
	}
	`
)

func TestEmptyChainsLoseTheirNamesAndNoRuleChanges(t *testing.T) {
	// The thread ends with the test, and its network namespace with it.
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil || !systemd.Has("nft") {
		t.Skip("it needs root and nft")
	}
	run := func(input string, args ...string) string {
		output, err := nft(t.Context(), input, args...)
		if err != nil {
			t.Fatal(err)
		}
		return string(output)
	}
	if err := Prepare(t.Context(), nil); err != nil {
		t.Fatalf("with no table: %v", err)
	}
	run(rules, "--file", "-")
	if names, err := Dead(t.Context()); err != nil || !slices.Equal(names, []string{dead}) {
		t.Fatalf("dead: %v, %v", names, err)
	}
	for range 2 {
		if err := Prepare(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
	}
	after := run("", "list", "ruleset")
	if strings.Contains(after, dead) || strings.Contains(after, retired) || strings.Count(after, "chain "+setAside) != 2 ||
		!strings.Contains(after, "goto "+filled) || !strings.Contains(after, "dnat to 10.0.0.1:80") {
		t.Error(after)
	}
}
