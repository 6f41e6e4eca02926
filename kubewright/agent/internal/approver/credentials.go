package approver

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"kubewright.invalid/agent/internal/kube"
)

// A replaced machine has a valid certificate for its successor's name. The API server tells the two apart by this key.
const credentialKey = "authentication.kubernetes.io/credential-id"

// keptCredentials allows for a kubelet that is restarted between asking for a certificate and storing it.
const keptCredentials = 8

// credential is empty for a token, and for an administrator who impersonates a node.
func (s spec) credential() string { return strings.Join(s.Extra[credentialKey], ",") }

func (e entry) holds(id string) bool {
	return anyOf(e.Credentials, func(item string) bool { return item == id })
}

// admits is true of every certificate while an entry lists none, as those of the first release do until their node's turn.
func (e entry) admits(id string) bool { return id == "" || e.Credentials == "" || e.holds(id) }

func errOtherMachine(name string) error {
	return fmt.Errorf("the requester's certificate is not that of the machine that is the node %s now", name)
}

// recordAll adds the client certificates that were issued to the inventory, and returns the UIDs that it is done with.
func recordAll(ctx context.Context, client *kube.Client, all map[string]request, before map[string]bool) (recorded map[string]bool, failure error) {
	recorded = map[string]bool{}
	for _, request := range all {
		issued, _ := pem.Decode(request.Status.Certificate)
		if issued == nil || request.Spec.SignerName != clientSigner {
			continue
		}
		var err error
		if !before[request.Metadata.UID] {
			err = record(ctx, client, request.Spec, fmt.Sprintf("X509SHA256=%x", sha256.Sum256(issued.Bytes)))
		}
		if err == nil {
			recorded[request.Metadata.UID] = true
		} else {
			failure = err
		}
	}
	return recorded, failure
}

func record(ctx context.Context, client *kube.Client, request spec, id string) error {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	_, name, err := claim(request)
	if err != nil {
		return nil
	}
	for {
		inventory, err := readInventory(ctx, client, name)
		node := inventory[name]
		// The join starts the list. A request of an earlier machine may still be listed, and fails the same test as then.
		if err != nil || node.Credentials == "" || node.holds(id) || decide(request, inventory) != nil {
			return err
		}
		kept := append(strings.Split(node.Credentials, ","), id)
		body, err := json.Marshal(map[string]any{
			"metadata": map[string]string{"resourceVersion": node.version},
			"data":     map[string]string{credentialsKey: strings.Join(kept[max(len(kept)-keptCredentials, 0):], ",")},
		})
		if err != nil {
			return err
		}
		if err = written(client.Do(ctx, http.MethodPatch, inventoryPath+"/"+name, "application/merge-patch+json", body)); !errors.Is(err, errOutdated) {
			return err
		}
	}
}
