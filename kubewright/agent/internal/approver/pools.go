package approver

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
)

const (
	// poolPrefix starts the user of a pool's stack, and the pool's name and a counter follow.
	poolPrefix = "kubewright:pool:"
	// poolTokens starts the group of that stack's join tokens, and the start of its nodes' names follows.
	poolTokens = "system:bootstrappers:pool:"
)

type resourceAttributes struct {
	Namespace, Verb, Group, Resource, Subresource, Name string
}

// allowsPool lets a pool's stack evict its own nodes' pods and ask its own kubelets. RBAC could allow only all or none.
func (a authorizer) allowsPool(ctx context.Context, user string, request resourceAttributes) bool {
	rest, isPool := strings.CutPrefix(user, poolPrefix)
	pool, _, _ := strings.Cut(rest, ":")
	evicts := request.Resource == "pods" && request.Subresource == "eviction" && request.Verb == "create"
	asks := request.Resource == "nodes" && request.Subresource == "proxy" && request.Verb == "get"
	if !isPool || request.Group != "" || !(evicts || asks) || !nodeName.MatchString(pool) || !nodeName.MatchString(request.Name) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, a.patience)
	defer cancel()
	var grant configMap
	if !a.read(ctx, inventoryPath+"/pool-stack."+pool, &grant) || grant.Data["user"] != user || grant.Data["nodePrefix"] == "" {
		return false
	}
	if asks {
		return strings.HasPrefix(request.Name, grant.Data["nodePrefix"])
	}
	var pods struct {
		Items []struct{ Spec struct{ NodeName string } }
	}
	path := "/api/v1/namespaces/" + url.PathEscape(request.Namespace) + "/pods?fieldSelector=metadata.name%3D" + request.Name
	// For a pod that has gone, a drain must hear "not found", and would stop at "forbidden".
	return a.read(ctx, path, &pods) && (len(pods.Items) == 0 || strings.HasPrefix(pods.Items[0].Spec.NodeName, grant.Data["nodePrefix"]))
}

func (a authorizer) read(ctx context.Context, path string, value any) bool {
	status, answer, err := a.client.Do(ctx, http.MethodGet, path, "", nil)
	return err == nil && status == http.StatusOK && json.Unmarshal(answer, value) == nil
}

// outsidePool tells a pool's token that asks for another's node. Its stack chooses the token's id, so that proves nothing.
func outsidePool(groups []string, node string) bool {
	for _, group := range groups {
		if start, ofPool := strings.CutPrefix(group, poolTokens); ofPool && !strings.HasPrefix(node, start+"-") {
			return true
		}
	}
	return false
}
