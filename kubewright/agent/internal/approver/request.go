package approver

import (
	"encoding/json"
	"slices"
	"time"

	"kubewright.invalid/agent/internal/kube"
)

const reasonAnnotation = "kubewright.io/not-approved"

type condition struct{ Type string }

// request keeps its JSON, because an approval sends the whole object back, fields that are unknown here included.
type request struct {
	Metadata kube.Metadata
	Spec     spec
	Status   struct {
		Conditions  []condition
		Certificate []byte
	}
	raw []byte
}

func (r *request) UnmarshalJSON(raw []byte) error {
	type fields request
	r.raw = slices.Clone(raw)
	return json.Unmarshal(raw, (*fields)(r))
}

func (r request) awaitsDecision() bool {
	settled := slices.ContainsFunc(r.Status.Conditions, func(c condition) bool {
		return c.Type == "Approved" || c.Type == "Denied" || c.Type == "Failed"
	})
	return !settled && (r.Spec.SignerName == clientSigner || r.Spec.SignerName == servingSigner)
}

// approved and annotated both carry the resourceVersion, so they apply only to the object that was judged.
func (r request) approved() ([]byte, error) {
	var object map[string]any
	if err := json.Unmarshal(r.raw, &object); err != nil {
		return nil, err
	}
	object["apiVersion"], object["kind"] = "certificates.k8s.io/v1", "CertificateSigningRequest"
	delete(child(child(object, "metadata"), "annotations"), reasonAnnotation)
	status := child(object, "status")
	conditions, _ := status["conditions"].([]any)
	status["conditions"] = append(conditions, map[string]string{
		"type": "Approved", "status": "True", "reason": "KubewrightInventory",
		"message": "The request matches the node's entry in the inventory.", "lastUpdateTime": time.Now().UTC().Format(time.RFC3339),
	})
	return json.Marshal(object)
}

func (r request) annotated(reason string) ([]byte, error) {
	return json.Marshal(map[string]any{"metadata": map[string]any{
		"resourceVersion": r.Metadata.ResourceVersion,
		"annotations":     map[string]string{reasonAnnotation: reason},
	}})
}

func child(parent map[string]any, key string) map[string]any {
	found, ok := parent[key].(map[string]any)
	if !ok {
		found = map[string]any{}
		parent[key] = found
	}
	return found
}
