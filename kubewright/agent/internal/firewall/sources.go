package firewall

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"kubewright.invalid/agent/internal/approver"
	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/etcd"
	"kubewright.invalid/agent/internal/kube"
)

const (
	askTimeout      = time.Second
	inventoryPrefix = "/registry/configmaps/kubewright-system/"
)

// addressesIn returns the IPv4 addresses among the texts, sorted and each once. It is never nil.
func addressesIn(texts []string) []netip.Prefix {
	found := []netip.Prefix{}
	for _, text := range texts {
		if address, _ := netip.ParseAddr(text); address.Is4() {
			found = append(found, netip.PrefixFrom(address, 32))
		}
	}
	return unique(found)
}

func unique(list []netip.Prefix) []netip.Prefix {
	slices.SortFunc(list, netip.Prefix.Compare)
	return slices.Compact(list)
}

type node struct {
	Status struct {
		Addresses []struct{ Type, Address string }
	}
}

func addressesOf(nodes map[string]node) []netip.Prefix {
	var texts []string
	for _, each := range nodes {
		for _, address := range each.Status.Addresses {
			if address.Type == "InternalIP" {
				texts = append(texts, address.Address)
			}
		}
	}
	return addressesIn(texts)
}

// member asks this machine's own etcd, which answers both questions without a quorum.
type member struct{ peer, client *kube.Client }

func memberAt(address netip.Addr) member {
	peer := kube.Config{Server: "https://" + netip.AddrPortFrom(address, 2380).String(), CAFile: etcd.Client.CA,
		CertFile: disk.PKI + "/etcd/peer.crt", KeyFile: disk.PKI + "/etcd/peer.key", HTTP1: true}
	client := kube.Config{Server: "https://" + etcd.Local, CAFile: etcd.Client.CA, CertFile: etcd.Client.Cert, KeyFile: etcd.Client.Key, HTTP1: true}
	return member{kube.New(peer), kube.New(client)}
}

func ask(ctx context.Context, client *kube.Client, method, path string, body []byte, value any) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	status, answer, err := client.Do(ctx, method, path, "", body)
	if err != nil {
		return err
	}
	if status != http.StatusOK {
		return kube.Refusal(status, answer)
	}
	return json.Unmarshal(answer, value)
}

// members holds those that the cluster file no longer lists, and those that it did not list when this node was last staged.
func (m member) members(ctx context.Context) ([]netip.Prefix, error) {
	var members []struct{ PeerURLs []string }
	if err := ask(ctx, m.peer, http.MethodGet, "/members", nil, &members); err != nil {
		return nil, err
	}
	var texts []string
	for _, each := range members {
		for _, text := range each.PeerURLs {
			if parsed, err := url.Parse(text); err == nil {
				texts = append(texts, parsed.Hostname())
			}
		}
	}
	return addressesIn(texts), nil
}

// inventory is for a dedicated member, which has no credential for the API.
func (m member) inventory(ctx context.Context) ([]netip.Prefix, error) {
	end := strings.TrimSuffix(inventoryPrefix, "/") + "0"
	question, _ := json.Marshal(map[string]any{"key": []byte(inventoryPrefix), "range_end": []byte(end), "serializable": true})
	var answer struct{ KVs []struct{ Value []byte } }
	if err := ask(ctx, m.client, http.MethodPost, "/v3/kv/range", question, &answer); err != nil {
		return nil, err
	}
	var texts []string
	for _, each := range answer.KVs {
		// The first is the node's own, and any other is public.
		own, _, _ := strings.Cut(storedAddresses(string(each.Value)), ",")
		texts = append(texts, own)
	}
	return addressesIn(texts), nil
}

// storedAddresses reads the addresses of a node's ConfigMap in protobuf: field 1 is the key, and field 2 its value.
func storedAddresses(stored string) string {
	_, rest, _ := strings.Cut(stored, fmt.Sprintf("\x0a%c%s\x12", len(approver.AddressesKey), approver.AddressesKey))
	length, used := binary.Uvarint([]byte(rest))
	if used <= 0 || length > uint64(len(rest)-used) {
		return ""
	}
	return rest[used:][:length]
}
