package activate

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/health"
	"kubewright.invalid/agent/internal/services"
	"kubewright.invalid/agent/internal/stage"
	"kubewright.invalid/agent/internal/systemd"
)

const (
	containerd = "containerd.service"
	kubelet    = "kubelet.service"
	kubeProxy  = "kube-proxy.service"
	balancer   = "kubewright-balancer.service"

	containerdSocket = "/run/containerd/containerd.sock"

	localAPI      = "https://127.0.0.1:6444"
	bootstrapFile = "/etc/kubernetes/bootstrap-kubelet.conf"
	kubeletFile   = "/etc/kubernetes/kubelet.conf"
	clientCert    = "/var/lib/kubelet/pki/kubelet-client-current.pem"
	servingCert   = "/var/lib/kubelet/pki/kubelet-server-current.pem"
	backendsFile  = "/etc/kubewright/api-servers"
	serviceFile   = "/etc/kubewright/api-service"
	imagesFile    = "/etc/kubewright/images"
	ownImages     = "localhost/kubewright/"
	cniFile       = "/etc/cni/net.d/01-kubewright.conflist"
	signerFile    = disk.PKI + "/ca.crt"
)

var asKubelet = health.Client{CA: anonymous.CA, Cert: clientCert, Key: clientCert}

// signedNow checks one of the kubelet's certificates against the CA that signs today.
func signedNow(path string, files stage.Set) error {
	text, _ := os.ReadFile(path)
	certificate := health.Certificate(text)
	if certificate == nil {
		return fmt.Errorf("there is no %s", path)
	}
	signer := x509.NewCertPool()
	signer.AppendCertsFromPEM(files[signerFile].Content())
	_, err := certificate.Verify(x509.VerifyOptions{Roots: signer, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}})
	return err
}

func needsToken(files stage.Set) bool {
	return signedNow(clientCert, files) != nil || !disk.Exists(kubeletFile) || takesOver("node")
}

func startNode(ctx context.Context, r request, files stage.Set) error {
	servers := strings.Fields(string(files[backendsFile].Content()))
	credential := asKubelet
	if r.Token != "" && needsToken(files) {
		credential = health.Client{CA: anonymous.CA, Token: r.Token}
	}
	if err := credential.Reach(ctx, health.Brief, "api", servers, "/api", 1); err != nil {
		return err
	}
	if err := start(ctx, balancer, containerd); err != nil {
		return err
	}
	if err := health.Unit(ctx, balancer, time.Now(), apiAnswers(localAPI)); err != nil {
		return err
	}
	if err := importImages(ctx, files); err != nil {
		return err
	}
	if credential.Token != "" {
		defer os.Remove(bootstrapFile)
		if err := writeBootstrap(r.Token); err != nil {
			return err
		}
	}
	if err := signedNow(servingCert, files); err != nil && disk.Exists(servingCert) {
		if err := errors.Join(stage.FlagRestart(kubelet), os.Remove(servingCert)); err != nil {
			return err
		}
	}
	if err := removeCheckpoints(ctx, r.Checkpoints); err != nil {
		return err
	}
	since := time.Now()
	if stage.Start(ctx, kubelet) != nil {
		return health.NotRunning(ctx, kubelet, since)
	}
	if err := awaitCertificate(ctx, clientCert, files, credential, since); err != nil {
		return err
	}
	if err := prepareProxy(ctx); err != nil {
		return err
	}
	// These use the kubelet's certificate, so they could not start before.
	if err := start(ctx, allBut(files, balancer, containerd)...); err != nil {
		return err
	}
	if err := awaitCertificate(ctx, servingCert, files, asKubelet, since); err != nil {
		return err
	}
	if err := removeRetired(filepath.Dir(clientCert), files); err != nil {
		return err
	}
	return servicesAnswer(ctx, proxyPatience, files)
}

// proxyPatience outlasts the longest pause that kube-proxy makes before it asks a restarted API server again.
const proxyPatience = 90 * time.Second

// prepareProxy restarts a kube-proxy that has left a Service dead.
func prepareProxy(ctx context.Context) error {
	if dead, _ := services.Dead(ctx); len(dead) > 0 {
		if err := stage.FlagRestart(kubeProxy); err != nil {
			return err
		}
	}
	prepareEarlierProxy(ctx)
	return nil
}

// servicesAnswer asks the `kubernetes` Service, the only one that every cluster has from its start.
func servicesAnswer(ctx context.Context, limit time.Duration, files stage.Set) error {
	address := strings.TrimSpace(string(files[serviceFile].Content()))
	err := health.Until(ctx, limit, func(ctx context.Context) error {
		if address != "" {
			if err := apiAnswers("https://" + address)(ctx); err != nil {
				return err
			}
		}
		dead, err := services.Dead(ctx)
		if len(dead) > 0 {
			return fmt.Errorf("kube-proxy has no rules for these endpoints:\n%s", strings.Join(dead, "\n"))
		}
		return err
	})
	if err == nil {
		return nil
	}
	return &fault.Fault{Code: "services-unreachable", Seen: "Services do not answer from this node", Evidence: []string{err.Error()},
		Cause: "kube-proxy's rules are missing or out of date, or the host's firewall blocks the Service range",
		Fix:   "run `kubewright repair " + disk.NodeName() + "`; if that fails too, read `journalctl -u kube-proxy` on the node"}
}

// apiAnswers takes any status: it checks the way to an API server, which may refuse anonymous requests.
func apiAnswers(url string) health.Check {
	return func(ctx context.Context) error {
		_, err := anonymous.Get(ctx, url+"/livez")
		if _, answered := errors.AsType[*health.StatusError](err); answered {
			return nil
		}
		return err
	}
}

// removeRetired deletes the kubelet's earlier certificates, each with its key, once their CA no longer signs.
// The kubelet itself keeps them for good.
func removeRetired(folder string, files stage.Set) error {
	paths, _ := filepath.Glob(folder + "/kubelet-*-[0-9]*.pem")
	for _, path := range paths {
		// A file with no certificate may be one that the kubelet is writing.
		if _, retired := errors.AsType[x509.UnknownAuthorityError](signedNow(path, files)); retired {
			fault.Log("remove %s", path)
			if err := os.Remove(path); err != nil {
				return err
			}
		}
	}
	return nil
}

func writeBootstrap(token string) error {
	if err := stage.FlagRestart(kubelet, kubeProxy); err != nil {
		return err
	}
	_, _ = os.Remove(clientCert), os.Remove(kubeletFile)
	// The CA goes by path: the kubelet would keep inline data for good.
	text := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "default",
 "clusters": [{"name": "default", "cluster": {"server": %q, "certificate-authority": %q}}],
 "users": [{"name": "default", "user": {"token": %q}}],
 "contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}]}`, localAPI, anonymous.CA, token)
	return disk.Write(bootstrapFile, []byte(text), 0o600)
}

func ctr(ctx context.Context, args ...string) (string, error) {
	return systemd.Run(ctx, disk.Bin+"/ctr", append([]string{"--namespace=k8s.io"}, args...)...)
}

func containerdAnswers(ctx context.Context) error {
	connection, err := net.Dial("unix", containerdSocket)
	if err != nil {
		return err
	}
	connection.Close()
	plugins, err := ctr(ctx, "plugins", "list", "id==cri")
	if err == nil && !strings.HasSuffix(plugins, "ok") {
		err = errors.New("its CRI plugin did not start")
	}
	return err
}

// importImages pins them, since the kubelet could not pull one again after collecting it.
func importImages(ctx context.Context, files stage.Set) error {
	present, err := ctr(ctx, "images", "list", "--quiet")
	if err != nil {
		return err
	}
	for _, line := range files[imagesFile].Lines {
		name, archive, listed := strings.Cut(line, " ")
		if !listed || strings.Contains(present+"\n", name+"\n") {
			continue
		}
		fault.Log("import %s", name)
		// containerd unpacks an image for its first container, and most nodes never run CoreDNS.
		lazy := fmt.Sprintf("--no-unpack=%t", strings.HasPrefix(name, ownImages))
		// An index lists other platforms that this processor could run, whose content the archive lacks.
		platform := "--platform=linux/" + runtime.GOARCH
		if _, err := ctr(ctx, "images", "import", "--local", lazy, platform, "--label=io.cri-containerd.pinned=pinned", archive); err != nil {
			return err
		}
	}
	return nil
}

func podNetworkConfigured(ctx context.Context) error {
	if !disk.Exists(cniFile) {
		return errors.New("it has not written " + cniFile)
	}
	return health.Running("kubewright-podnet.service")(ctx)
}

func podsGuarded(ctx context.Context) error {
	_, err := systemd.Run(ctx, disk.Bin+"/nft", "list", "chain", "ip", "kubewright", "forwarding")
	return err
}
