package activate

import (
	"context"
	"slices"
	"time"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/etcd"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/health"
	"kubewright.invalid/agent/internal/stage"
)

const apiServer = "kube-apiserver.service"

var (
	anonymous  = health.Client{CA: disk.PKI + "/server-ca.crt"}
	operator   = health.Client{CA: anonymous.CA, Cert: disk.PKI + "/operator.crt", Key: disk.PKI + "/operator.key"}
	etcdClient = health.Client{CA: etcd.Client.CA, Cert: disk.PKI + "/apiserver-etcd-client.crt", Key: disk.PKI + "/apiserver-etcd-client.key"}
)

func gateEtcd(ctx context.Context, r request, restarts []string) error {
	if !slices.Contains(restarts, etcd.Unit) {
		return nil
	}
	if err := r.Etcd.CheckQuota(ctx); err != nil {
		return err
	}
	return etcd.MayStop(ctx)
}

func etcdCheck(r request, unit string) health.Check {
	if unit == etcd.Unit {
		return r.Etcd.Resumed
	}
	return checkOf(unit)
}

func startEtcd(ctx context.Context, r request, files stage.Set) error {
	if err := r.Etcd.Start(ctx); err != nil {
		return err
	}
	return start(ctx, allBut(files, etcd.Unit)...)
}

// gateControlPlane keeps the last API server that serves from being restarted while others should be serving.
func gateControlPlane(ctx context.Context, r request, restarts []string) error {
	if !slices.Contains(restarts, apiServer) || checkOf(apiServer)(ctx) != nil || len(r.APIServers) < 2 {
		return nil
	}
	if err := operator.Reach(ctx, health.Brief, "api", r.APIServers, "/readyz", 2); err != nil {
		found := fault.Of(err)
		found.Code, found.Seen = "last-api-server", "this is the only API server that serves, so it was not restarted"
		found.Fix = "run `kubewright doctor`; repair or replace the other controllers first, then run `pulumi up` again"
		return found
	}
	return nil
}

func startControlPlane(ctx context.Context, r request, files stage.Set) error {
	// A member is healthy only with quorum, so this is where the initial members, which do not wait for each other, are checked.
	if err := etcdClient.Reach(ctx, 20*time.Second, "etcd", r.EtcdServers, etcd.HealthPath, 1); err != nil {
		return etcd.BlamePeerPorts(ctx, r.EtcdServers, err)
	}
	if err := start(ctx, apiServer); err != nil {
		return err
	}
	return start(ctx, allBut(files, apiServer)...)
}
