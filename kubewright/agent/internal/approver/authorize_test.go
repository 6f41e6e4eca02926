package approver

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"kubewright.invalid/agent/internal/kube"
)

func clientOf(t *testing.T, handler http.HandlerFunc) *kube.Client {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	ca := filepath.Join(t.TempDir(), "ca.crt")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return kube.New(kube.Config{Server: server.URL, CAFile: ca})
}

func entryOf(credentials string) string {
	return fmt.Sprintf(`{"metadata": {"name": "a", "labels": {%q: "node"}}, "data": {"credentials": %q}}`, inventoryLabel, credentials)
}

func TestAuthorize(t *testing.T) {
	const broken = "broken"
	for name, c := range map[string]struct {
		user, credential string
		// What the API lists, what it answers for the one entry, and what its watch brings after that answer.
		listed, read, later string
		denial              string
	}{
		"the machine":          {user: "system:node:a", credential: "new", listed: entryOf("first,new"), read: broken},
		"an earlier machine":   {user: "system:node:a", credential: "old", listed: entryOf("new"), read: entryOf("new"), denial: "not that of the machine"},
		"during its successor": {user: "system:node:a", credential: "old", listed: entryOf("none"), read: entryOf("none"), denial: "not that of the machine"},
		"a removed node":       {user: "system:node:a", credential: "old", denial: "not in kubewright's inventory"},
		"a path as a name":     {user: "system:node:b/../a", credential: "new", read: entryOf("new"), denial: "not in kubewright's inventory"},
		"not yet on record":    {user: "system:node:a", credential: "any", listed: entryOf("")},
		"impersonated":         {user: "system:node:a", listed: entryOf("new")},
		"no node":              {user: "dana", credential: "hers"},
		"the mirror lags":      {user: "system:node:a", credential: "new", read: entryOf("new")},
		"just issued":          {user: "system:node:a", credential: "new", listed: entryOf("old"), read: entryOf("old"), later: entryOf("old,new")},
		"the API fails":        {user: "system:node:a", credential: "old", listed: entryOf("new"), read: broken, denial: "cannot be read"},
		"the API never served": {user: "system:node:a", credential: "new", listed: broken, read: broken},
	} {
		t.Run(name, func(t *testing.T) {
			asked := make(chan struct{}, 1)
			api := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
				switch list := r.URL.Path == inventoryPath; {
				case r.URL.Query().Has("watch"):
					if c.later != "" {
						<-asked
						fmt.Fprintf(w, `{"type": "MODIFIED", "object": %s}`, c.later)
						w.(http.Flusher).Flush()
					}
					<-r.Context().Done()
				case list && c.listed == broken, !list && c.read == broken:
					w.WriteHeader(http.StatusInternalServerError)
				case list:
					fmt.Fprintf(w, `{"metadata": {"resourceVersion": "1"}, "items": [%s]}`, c.listed)
				case c.read == "":
					w.WriteHeader(http.StatusNotFound)
				default:
					fmt.Fprint(w, c.read)
					asked <- struct{}{}
				}
			})
			webhook := authorizer{api, kube.Watch[configMap](t.Context(), api, inventoryPath), time.Minute}
			if strings.Contains(c.denial, "machine") {
				webhook.patience = recordPatience
				t.Parallel()
			}
			if c.listed != broken {
				<-webhook.inventory.Changed()
			}

			review := fmt.Sprintf(`{"spec": {"user": %q, "extra": {%q: [%q]}}}`, c.user, credentialKey, c.credential)
			answer := httptest.NewRecorder()
			webhook.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(review)))
			var got struct {
				Status struct {
					Allowed, Denied bool
					Reason          string
				}
			}
			if err := json.Unmarshal(answer.Body.Bytes(), &got); err != nil {
				t.Fatal(err)
			}
			if got.Status.Allowed || got.Status.Denied != (c.denial != "") || !strings.Contains(got.Status.Reason, c.denial) {
				t.Errorf("got %+v, want the denial %q", got.Status, c.denial)
			}
		})
	}
}
