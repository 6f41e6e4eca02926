package activate

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/health"
	"kubewright.invalid/agent/internal/stage"
)

type signingRequest struct {
	Metadata struct {
		Name              string
		CreationTimestamp time.Time
		Annotations       map[string]string
	}
	Spec struct {
		Request  []byte
		Username string
	}
	Status struct {
		Certificate []byte
		Conditions  []struct{ Type, Message string }
	}
}

// settle is how long a request may wait for its approver or signer, which may be electing a leader.
// It is longer by as much as the API is slow, since those two run beside it.
const settle = 25 * time.Second

// awaitCertificate waits for one of the kubelet's certificates, and looks at its request while it is missing.
func awaitCertificate(ctx context.Context, path string, files stage.Set, credential health.Client, since time.Time) error {
	requester, signer := "system:node:"+disk.NodeName(), "kubernetes.io/kubelet-serving"
	if path == clientCert {
		signer = "kubernetes.io/kube-apiserver-client-kubelet"
	}
	if id, _, isToken := strings.Cut(credential.Token, "."); isToken {
		requester = "system:bootstrap:" + id
	}
	var waited time.Duration
	looked, missing := time.Now(), errors.New("it has made no certificate request")
	return health.Unit(ctx, kubelet, since, func(ctx context.Context) error {
		if signedNow(path, files) == nil {
			return nil
		}
		if time.Since(looked) < 3*time.Second {
			return missing
		}
		passed := time.Since(looked)
		looked = time.Now()
		body, err := credential.Get(ctx, localAPI+"/apis/certificates.k8s.io/v1/certificatesigningrequests?fieldSelector=spec.signerName="+signer)
		var list struct{ Items []signingRequest }
		slowdown := health.Slowdown(time.Since(looked))
		if err != nil || json.Unmarshal(body, &list) != nil {
			return missing
		}
		var latest *signingRequest
		for _, item := range list.Items {
			recent := item.Metadata.CreationTimestamp.After(since.Add(-time.Minute))
			if recent && item.Spec.Username == requester && (latest == nil || item.Metadata.CreationTimestamp.After(latest.Metadata.CreationTimestamp)) {
				latest = &item
			}
		}
		if latest != nil {
			missing = health.Slow(judge(*latest, disk.NodeName(), waited), slowdown > 1)
			waited += time.Duration(float64(passed) / slowdown)
		}
		return missing
	})
}

// judge returns a Fault for a request that will never be signed, and a plain error for one that still may be.
func judge(request signingRequest, node string, waited time.Duration) error {
	name := request.Metadata.Name
	if block, _ := pem.Decode(request.Spec.Request); block != nil {
		if parsed, err := x509.ParseCertificateRequest(block.Bytes); err == nil && parsed.Subject.CommonName != "system:node:"+node {
			return &fault.Fault{Code: "csr-wrong-name", Seen: fmt.Sprintf("the kubelet asks for a certificate as %s, not as system:node:%s (%s)", parsed.Subject.CommonName, node, name),
				Cause: "something overrides the kubelet's name, such as a drop-in for its unit", Fix: "remove what `systemctl cat kubelet` shows besides kubewright's unit, then run `pulumi up` again"}
		}
	}
	approved := false
	for _, condition := range request.Status.Conditions {
		if approved = condition.Type == "Approved"; !approved {
			return &fault.Fault{Code: "csr-denied", Seen: fmt.Sprintf("the request %s is %s: %s", name, condition.Type, condition.Message),
				Cause: "someone or another approver turned it down; kubewright never does", Fix: "make that approver leave kubelets' requests alone, then run `pulumi up` again"}
		}
	}
	reason := request.Metadata.Annotations["kubewright.io/not-approved"]
	switch {
	case len(request.Status.Certificate) > 0:
		return fmt.Errorf("%s is signed, but the kubelet has no valid certificate", name)
	case !approved && reason != "":
		return &fault.Fault{Code: "csr-not-approved", Seen: fmt.Sprintf("the request %s does not match the inventory", name), Cause: reason,
			Fix: "make the kubelet use the name and address that the cluster file gives it, then run `pulumi up` again"}
	case waited < settle:
		return fmt.Errorf("%s is pending", name)
	case !approved:
		return &fault.Fault{Code: "csr-pending", Seen: fmt.Sprintf("nothing has looked at the request %s", name),
			Fix: "run `kubewright doctor`, which tells whether kubewright-approver works"}
	}
	return &fault.Fault{Code: "csr-not-signed", Seen: fmt.Sprintf("the request %s is approved but not signed", name),
		Fix: "run `kubewright doctor`, which tells whether kube-controller-manager works"}
}
