package approver

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestAPoolReachesOnlyItsOwnPodsAndKubelets(t *testing.T) {
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		pod := strings.TrimPrefix(r.URL.Query().Get("fieldSelector"), "metadata.name=")
		switch {
		case r.URL.Path == inventoryPath+"/pool-stack.gpu":
			fmt.Fprint(w, `{"data": {"user": "kubewright:pool:gpu:2", "nodePrefix": "c-gpu-"}}`)
		case pod == "gone":
			fmt.Fprint(w, `{"items": []}`)
		case strings.HasPrefix(pod, "on-"):
			fmt.Fprintf(w, `{"items": [{"spec": {"nodeName": %q}}]}`, pod[3:])
		default:
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	evict := func(pod string) resourceAttributes {
		return resourceAttributes{Namespace: "shop", Verb: "create", Resource: "pods", Subresource: "eviction", Name: pod}
	}
	ask := func(verb, node string) resourceAttributes {
		return resourceAttributes{Verb: verb, Resource: "nodes", Subresource: "proxy", Name: node}
	}
	const own = "kubewright:pool:gpu:2"
	for name, c := range map[string]struct {
		user    string
		request resourceAttributes
		allowed bool
	}{
		"its own pod":           {own, evict("on-c-gpu-1"), true},
		"a pod that has gone":   {own, evict("gone"), true},
		"another's pod":         {own, evict("on-c-work-1"), false},
		"the API fails":         {own, evict("unreadable"), false},
		"its own kubelet":       {own, ask("get", "c-gpu-1"), true},
		"another's kubelet":     {own, ask("get", "c-control-1"), false},
		"every kubelet":         {own, ask("get", ""), false},
		"a write to a kubelet":  {own, ask("create", "c-gpu-1"), false},
		"anything else":         {own, resourceAttributes{Verb: "get", Resource: "secrets", Name: "c-gpu-1"}, false},
		"an earlier generation": {"kubewright:pool:gpu:1", ask("get", "c-gpu-1"), false},
		"a pool that has gone":  {"kubewright:pool:old:1", ask("get", "c-old-1"), false},
		"no pool":               {"gpu:2", ask("get", "c-gpu-1"), false},
	} {
		if allowed := (authorizer{client: client, patience: time.Minute}).allowsPool(t.Context(), c.user, c.request); allowed != c.allowed {
			t.Errorf("%s: allowed is %v", name, allowed)
		}
	}
}

func TestAPoolsTokenJoinsOnlyItsOwnNodes(t *testing.T) {
	groups := []string{bootstrapGroup, poolTokens + "c-gpu"}
	for node, outside := range map[string]bool{"c-gpu-1": false, "c-gpus-1": true, "c-control-1": true} {
		if outsidePool(groups, node) != outside || outsidePool(groups[:1], node) {
			t.Errorf("%s is judged wrongly", node)
		}
	}
}
