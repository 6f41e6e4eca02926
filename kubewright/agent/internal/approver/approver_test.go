package approver

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestReview(t *testing.T) {
	const (
		listed   = `{"metadata": {"labels": {"kubewright.io/inventory": "node"}}, "data": {"tokenID": "aaaaaa"}}`
		approval = "PUT " + requestsPath + "/csr/approval"
		note     = "PATCH " + requestsPath + "/csr"
	)
	for name, c := range map[string]struct {
		entry, conditions string
		read, write       int
		wrote, holding    string
		settled, fails    bool
	}{
		"listed":           {entry: listed, read: 200, write: 200, wrote: approval, holding: `"type":"Approved"`, settled: true},
		"not listed":       {read: 404, write: 200, wrote: note, holding: "not in the inventory", settled: true},
		"not labelled":     {entry: `{"data": {"tokenID": "aaaaaa"}}`, read: 200, write: 200, wrote: note, settled: true},
		"no answer":        {read: 500, fails: true},
		"changed since":    {entry: listed, read: 200, write: 409, wrote: approval},
		"approval refused": {entry: listed, read: 200, write: 403, wrote: approval, fails: true},
		"denied already":   {entry: listed, read: 200, write: 200, conditions: `{"type": "Denied"}`},
	} {
		t.Run(name, func(t *testing.T) {
			var wrote, body string
			api := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == inventoryPath+"/a" {
					w.WriteHeader(c.read)
					fmt.Fprint(w, c.entry)
					return
				}
				sent, _ := io.ReadAll(r.Body)
				wrote, body = wrote+r.Method+" "+r.URL.Path, string(sent)
				w.WriteHeader(c.write)
			})
			asked, _ := json.Marshal(client().signed(t))
			text := fmt.Sprintf(`{"metadata": {"name": "csr", "uid": "u", "resourceVersion": "7"}, "spec": %s, "status": {"conditions": [%s]}}`, asked, c.conditions)
			var pending request
			if err := json.Unmarshal([]byte(text), &pending); err != nil {
				t.Fatal(err)
			}

			reviewed, err := reviewAll(t.Context(), api, map[string]request{"csr": pending}, nil)
			if wrote != c.wrote || reviewed["u"] != c.settled || (err != nil) != c.fails {
				t.Errorf("wrote %q, reviewed %v, error %v", wrote, reviewed, err)
			}
			if wrote != "" && !(strings.Contains(body, c.holding) && strings.Contains(body, `"resourceVersion":"7"`)) {
				t.Errorf("sent %s", body)
			}
		})
	}
}
