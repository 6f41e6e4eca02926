package steps

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"kubewright.invalid/agent/internal/stage"
)

// The operator's side predicts restarts, and is held to the same cases.
// Go's test cache does not watch a file outside the module: after changing only that, run with -count=1.
const restartCases = "../../../../tests/fixtures/restarts.json"

func TestTheAgentRestartsWhatTheSharedCasesSay(t *testing.T) {
	var cases []struct {
		Name     string
		From, To stage.Set
		Restarts []string
	}
	file, err := os.Open(restartCases)
	check(t, err)
	defer file.Close()
	decoder := json.NewDecoder(file)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&cases); err != nil || len(cases) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, each := range cases {
		t.Run(each.Name, func(t *testing.T) {
			confined(t, func(n *node) {
				activate := func(files stage.Set) {
					// The group that owns a file has had its turn.
					theirs := stage.Set{}
					for path, file := range files {
						if file.Owner != "" {
							file.Owner, file.Units, file.Restart = "", nil, nil
							theirs[path] = file
						}
					}
					n.check(stage.Apply(n.Context(), nil, theirs), n.activate("control-plane", files))
				}
				activate(each.From)
				activate(each.To)
				var restarted []string
				for _, call := range n.calls {
					if unit, is := strings.CutPrefix(call, "systemctl restart "); is && (slices.Contains(each.From.Units(), unit) || !slices.Contains(each.To.Units(), unit)) {
						restarted = append(restarted, unit)
					}
				}
				if slices.Sort(restarted); !slices.Equal(restarted, each.Restarts) {
					n.Errorf("it restarted %q, want %q", restarted, each.Restarts)
				}
			})
		})
	}
}
