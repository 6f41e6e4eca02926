package activate

import (
	"context"
	"slices"
	"strings"
	"time"

	proxy "kubewright.invalid/agent/internal/balancer"
	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/etcd"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/health"
	"kubewright.invalid/agent/internal/stage"
)

const (
	apiServer = "kube-apiserver.service"
	// apiAddressFile is on the controller whose own address is the one that users have for the API.
	apiAddressFile = "/etc/kubewright/api-address"
)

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
	if takesOver("etcd") {
		if err := inheritEtcd(ctx, r); err != nil {
			return err
		}
	}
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
	if err := startAPIServer(ctx, r, files); err != nil {
		return err
	}
	return start(ctx, allBut(files, apiServer)...)
}

func startAPIServer(ctx context.Context, r request, files stage.Set) error {
	own := strings.TrimSpace(string(files[apiAddressFile].Content()))
	others := slices.DeleteFunc(slices.Clone(r.APIServers), func(server string) bool { return server == own })
	if own != "" && len(others) > 0 && stage.HasRestartFlag(apiServer) {
		meanwhile, end := context.WithCancel(ctx)
		defer end()
		listed := disk.State + "/other-api-servers"
		if err := disk.Write(listed, []byte(strings.Join(others, "\n")), 0o600); err != nil {
			return err
		}
		if err := proxy.StandIn(meanwhile, own, listed, anonymous.CA); err != nil {
			return err
		}
	}
	if takesOver("control-plane") {
		if err := stopControlPlane(ctx); err != nil {
			return err
		}
	}
	return start(ctx, apiServer)
}
