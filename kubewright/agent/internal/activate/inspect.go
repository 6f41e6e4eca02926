package activate

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"kubewright.invalid/agent/internal/backup"
	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/etcd"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/health"
	"kubewright.invalid/agent/internal/relay"
	"kubewright.invalid/agent/internal/stage"
	"kubewright.invalid/agent/internal/systemd"
)

// Inspect runs the checks of every activation on a live node, and changes nothing.
func Inspect(ctx context.Context, _ []string) error {
	var faults []*fault.Fault
	validity := map[string][2]time.Time{}
	note := func(path string) {
		text, _ := os.ReadFile(path)
		if certificate := health.Certificate(text); certificate != nil {
			validity[path] = [2]time.Time{certificate.NotBefore, certificate.NotAfter}
		}
	}
	repair := "run `kubewright repair " + disk.NodeName() + "`"
	for _, group := range allGroups {
		files, err := stage.Active(group)
		if err != nil {
			return err
		}
		for _, path := range files.Drifted() {
			faults = append(faults, &fault.Fault{Code: "file-changed", Seen: path + " is not as kubewright wrote it", Fix: repair})
		}
		for path := range files {
			if strings.HasPrefix(path, disk.PKI) {
				note(path)
			}
		}
		for _, unit := range files.Units() {
			recently := time.Now().Add(-5 * time.Minute)
			if status := systemd.Show(ctx, unit); !status.Active() {
				faults = append(faults, &fault.Fault{Code: "unit-not-running", Seen: fmt.Sprintf("%s is %s", unit, status.State), Fix: repair,
					Evidence: systemd.Journal(ctx, unit, recently)})
			} else if found := restarting(ctx, unit, status); found != nil {
				faults = append(faults, found)
			} else if err := checkOf(unit)(ctx); err != nil {
				faults = append(faults, &fault.Fault{Code: "unit-unhealthy", Seen: fmt.Sprintf("%s runs but is not healthy: %v", unit, err),
					Fix: "fix what the journal names", Evidence: systemd.Journal(ctx, unit, recently)})
			}
		}
		if servers := strings.Fields(string(files[backendsFile].Content())); len(servers) > 0 {
			if err := anonymous.Reach(ctx, 0, "api", servers, "/livez", len(servers)); err != nil {
				faults = append(faults, fault.Of(err))
			} else if err := servicesAnswer(ctx, health.Brief, files); err != nil {
				faults = append(faults, fault.Of(err))
			}
		}
	}
	if systemd.Show(ctx, backup.Unit).State == "failed" {
		faults = append(faults, &fault.Fault{Code: "backup-failed", Seen: "the last scheduled snapshot failed", Fix: "fix what the journal names",
			Evidence: systemd.Journal(ctx, backup.Unit, time.Now().Add(-48*time.Hour))})
	}
	for _, path := range []string{clientCert, servingCert} {
		note(path)
	}
	answer := map[string]any{"validity": validity}
	if disk.Exists(disk.State+"/active/etcd.json") && systemd.Show(ctx, etcd.Unit).Active() {
		if status, err := etcd.StatusOf(ctx, etcd.Local); err == nil {
			faults = append(faults, status.Faults()...)
			if etcd.Healthy(ctx) == nil {
				answer["etcd"] = map[string]any{"cluster_id": fmt.Sprintf("%x", status.Header.ClusterID), "leader": status.Leads()}
			}
		}
	}
	reports := []map[string]string{}
	for _, found := range faults {
		reports = append(reports, map[string]string{"code": found.Code, "report": fault.Report(disk.NodeName(), found)})
	}
	answer["faults"] = reports
	return relay.Answer(answer)
}

// SecretKeys tells which keys the Secrets in etcd are encrypted with.
func SecretKeys(ctx context.Context, _ []string) error {
	counts, err := etcd.SecretKeys(ctx)
	if err != nil {
		return err
	}
	return relay.Answer(counts)
}
