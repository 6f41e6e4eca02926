// Package approver approves the kubelets' certificate requests that match the inventory, and leaves all others pending.
// It also tells the API server to deny kubelets whose certificates the inventory does not know.
package approver

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"kubewright.invalid/agent/internal/kube"
)

const (
	requestsPath   = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
	inventoryPath  = "/api/v1/namespaces/kubewright-system/configmaps"
	inventoryLabel = "kubewright.io/inventory"
	reviewTimeout  = 10 * time.Second
)

// The keys of a node's ConfigMap in the inventory. Clusters that exist have them under these names.
const (
	AddressesKey   = "addresses"
	dnsNamesKey    = "dnsNames"
	tokenIDKey     = "tokenID"
	credentialsKey = "credentials"
)

// errOutdated means that the request changed or went. The watch will say which.
var errOutdated = errors.New("the request has changed")

func Main(ctx context.Context, args []string) error {
	var config kube.Config
	flags := flag.NewFlagSet("approver", flag.ContinueOnError)
	config.Flags(flags)
	listen := flags.String("listen", "127.0.0.1:6445", "the `host:port` of the authorization webhook")
	certFile := flags.String("serving-cert", "", "the `file` with the webhook's certificate")
	keyFile := flags.String("serving-key", "", "the `file` with its key")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if err := config.Validate(); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		return err
	}
	client := kube.New(config)
	requests := kube.Watch[request](ctx, client, requestsPath)
	inventory := kube.Watch[configMap](ctx, client, inventoryPath+"?labelSelector="+url.QueryEscape(inventoryLabel+"=node"))
	served := make(chan error, 1)
	go func() {
		served <- authorizer{client, inventory, recordPatience}.serve(ctx, listener, *certFile, *keyFile)
	}()
	retry := kube.Retry{Task: "review certificate requests"}
	var again <-chan time.Time
	var reviewed, recorded map[string]bool
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-served:
			if ctx.Err() != nil {
				return nil
			}
			return err
		case <-inventory.Changed():
			reviewed = nil
		case <-requests.Changed():
		case <-again:
		}
		all, _ := requests.Objects()
		var recordErr, reviewErr error
		// First, since a kubelet asks for its serving certificate with the client certificate that it has just got.
		recorded, recordErr = recordAll(ctx, client, all, recorded)
		reviewed, reviewErr = reviewAll(ctx, client, all, reviewed)
		if err := errors.Join(recordErr, reviewErr); err == nil {
			retry.Succeeded()
		} else if ctx.Err() == nil {
			again = time.After(retry.Failed(err))
		}
	}
}

// reviewAll passes over the UIDs that were reviewed before, and returns those that need no other look until the inventory changes.
func reviewAll(ctx context.Context, client *kube.Client, all map[string]request, before map[string]bool) (reviewed map[string]bool, failure error) {
	reviewed = map[string]bool{}
	for _, request := range all {
		if !request.awaitsDecision() {
			continue
		}
		var err error
		if !before[request.Metadata.UID] {
			err = review(ctx, client, request)
		}
		if err == nil {
			reviewed[request.Metadata.UID] = true
		} else if !errors.Is(err, errOutdated) {
			failure = err
		}
	}
	return reviewed, failure
}

func review(ctx context.Context, client *kube.Client, request request) error {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	var inventory map[string]entry
	if _, node, err := claim(request.Spec); err == nil {
		if inventory, err = readInventory(ctx, client, node); err != nil {
			return err
		}
	}
	name := request.Metadata.Name
	path := requestsPath + "/" + url.PathEscape(name)
	reason := decide(request.Spec, inventory)
	if reason == nil {
		body, err := request.approved()
		if err != nil {
			return err
		}
		if err = written(client.Do(ctx, http.MethodPut, path+"/approval", "application/json", body)); err == nil {
			slog.Info("approved", "request", name, "signer", request.Spec.SignerName, "requester", request.Spec.Username)
		}
		return err
	}
	if request.Metadata.Annotations[reasonAnnotation] == reason.Error() {
		return nil
	}
	body, err := request.annotated(reason.Error())
	if err != nil {
		return err
	}
	if err = written(client.Do(ctx, http.MethodPatch, path, "application/merge-patch+json", body)); err == nil {
		slog.Warn("not approved", "request", name, "reason", reason)
	}
	return err
}

// readInventory asks the server for this one node, since a cached entry could still name a token that was withdrawn.
func readInventory(ctx context.Context, client *kube.Client, node string) (map[string]entry, error) {
	status, answer, err := client.Do(ctx, http.MethodGet, inventoryPath+"/"+node, "", nil)
	if err != nil || status == http.StatusNotFound {
		return nil, err
	}
	if status != http.StatusOK {
		return nil, kube.Refusal(status, answer)
	}
	var found configMap
	if err := json.Unmarshal(answer, &found); err != nil || found.Metadata.Labels[inventoryLabel] != "node" {
		return nil, err
	}
	return map[string]entry{node: found.entry()}, nil
}

type configMap struct {
	Metadata kube.Metadata
	Data     map[string]string
}

func (c configMap) entry() entry {
	return entry{
		Addresses: c.Data[AddressesKey], DNSNames: c.Data[dnsNamesKey], TokenID: c.Data[tokenIDKey],
		Credentials: c.Data[credentialsKey], version: c.Metadata.ResourceVersion,
	}
}

func written(status int, answer []byte, err error) error {
	switch {
	case err != nil || status == http.StatusOK:
		return err
	case status == http.StatusConflict || status == http.StatusNotFound:
		return errOutdated
	}
	return kube.Refusal(status, answer)
}
