package approver

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"kubewright.invalid/agent/internal/kube"
)

const (
	// recordPatience covers the moment between a certificate's issue and its entry in the inventory.
	// It is less than the API server's timeout for this webhook.
	recordPatience = 2 * time.Second
	maxReview      = 1 << 20
)

// authorizer is the API server's webhook. It denies kubelets that the inventory does not know, and allows only what `allowsPool` does.
type authorizer struct {
	client    *kube.Client
	inventory *kube.Mirror[configMap]
	patience  time.Duration
}

func (a authorizer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review struct {
		Spec struct {
			User               string
			Extra              map[string][]string
			ResourceAttributes resourceAttributes
		}
	}
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReview)).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	status := map[string]any{"allowed": a.allowsPool(r.Context(), review.Spec.User, review.Spec.ResourceAttributes)}
	if name, isNode := strings.CutPrefix(review.Spec.User, nodePrefix); isNode {
		if reason := a.denial(r.Context(), name, spec{Extra: review.Spec.Extra}.credential()); reason != nil {
			status["denied"], status["reason"] = true, reason.Error()
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "status": status})
}

func (a authorizer) denial(ctx context.Context, name, credential string) error {
	mirrored := func() bool {
		found, listed := a.inventory.Get(name)
		return listed && found.entry().admits(credential)
	}
	if mirrored() {
		return nil
	}
	notListed := fmt.Errorf("the node %.253s is not in kubewright's inventory; add it to the cluster file and run `pulumi up`", name)
	if !nodeName.MatchString(name) {
		return notListed
	}
	ctx, cancel := context.WithTimeout(ctx, a.patience)
	defer cancel()
	inventory, err := readInventory(ctx, a.client, name) // The mirror may lag.
	if err != nil {
		// An approver that has never seen the inventory knows no more than one that is down.
		if _, known := a.inventory.Objects(); !known {
			return nil
		}
		return fmt.Errorf("the inventory's entry for the node %s cannot be read: %w", name, err)
	}
	node, listed := inventory[name]
	if !listed {
		return notListed
	}
	for !node.admits(credential) && !mirrored() {
		if !kube.Sleep(ctx, 50*time.Millisecond) {
			return fmt.Errorf("%w; if it is, run `kubewright repair %s`", errOtherMachine(name), name)
		}
	}
	return nil
}

// serve reads the certificate anew for each connection, so that its renewal needs no restart.
func (a authorizer) serve(ctx context.Context, listener net.Listener, certFile, keyFile string) error {
	server := &http.Server{
		Handler:           a,
		ReadHeaderTimeout: reviewTimeout,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
		TLSConfig: &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
			return &certificate, err
		}},
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	return server.ServeTLS(listener, "", "")
}
