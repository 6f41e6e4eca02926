package netpol

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/netip"

	"kubewright.invalid/agent/internal/kube"
)

const (
	configMaps    = "/api/v1/namespaces/kubewright-system/configmaps"
	configMapName = "network-policy.compiled" // No node can have this name, so it is no entry of the inventory.
	// Nodes may list this one object, and only by its name.
	publishedPath = configMaps + "?fieldSelector=metadata.name%3D" + configMapName
	// A release that changes the form must publish under both keys, since its nodes are upgraded after its controllers.
	dataKey = "v1.json.gz"
)

// compiled is all that nodes learn. It has no names and no labels.
type compiled struct {
	// Enforced is false while there is no policy.
	Enforced bool
	Pods     []compiledPod `json:",omitempty"`
	// Unguarded are the namespaces with no policy, sorted. Their pods need not wait to be published,
	// so an admission webhook that is down can come back although it keeps this object from being written.
	Unguarded []string `json:",omitempty"`
	// Peers are sets of addresses, which rules share.
	Peers           [][]span `json:",omitempty"`
	Ingress, Egress direction
}

type compiledPod struct {
	ID string
	// Address is the one that rules on any node take for this pod's.
	Address netip.Addr `json:",omitzero"`
}

// direction refers to pods and peers by their index.
type direction struct {
	Isolated []int  `json:",omitempty"`
	Rules    []rule `json:",omitempty"`
}

// rule allows connections between some pods and their peers. Without a protocol it allows all of them.
type rule struct {
	Pods     []int
	Peers    int
	Protocol string `json:",omitempty"`
	Ports    []span `json:",omitempty"`
}

// podID covers the name too, since whoever creates a pod can give it any static pod's UID.
func podID(namespace, name, uid string) string {
	sum := sha256.Sum256([]byte(namespace + "/" + name + "/" + uid))
	return base64.RawStdEncoding.EncodeToString(sum[:9])
}

func namespaceID(name string) string { return podID(name, "", "") }

type configMap struct {
	Metadata   kube.Metadata
	Data       map[string]string
	BinaryData map[string][]byte
}

func (c compiled) encode() []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_ = json.NewEncoder(writer).Encode(c)
	_ = writer.Close()
	return packed.Bytes()
}

func decode(packed []byte) (*compiled, error) {
	var c compiled
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		err = json.NewDecoder(reader).Decode(&c)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s of the ConfigMap %s: %w", dataKey, configMapName, err)
	}
	return &c, nil
}
