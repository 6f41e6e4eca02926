package approver

import (
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"testing"

	"kubewright.invalid/agent/internal/kube"
)

func with(d draft, credential string) draft {
	d.Extra = map[string][]string{credentialKey: {credential}}
	return d
}

func TestOnlyThePresentMachineGetsCertificates(t *testing.T) {
	node := inventory["a"]
	for _, asking := range []draft{renewal(), serving()} {
		node.Credentials = ""
		expect(t, decide(with(asking, "old").signed(t), map[string]entry{"a": node}), "")
		node.Credentials = "first,second"
		expect(t, decide(with(asking, "second").signed(t), map[string]entry{"a": node}), "")
		expect(t, decide(with(asking, "old").signed(t), map[string]entry{"a": node}), "not that of the machine")
	}
}

func TestRecord(t *testing.T) {
	issued := fmt.Sprintf("X509SHA256=%x", sha256.Sum256([]byte("der")))
	for name, c := range map[string]struct {
		asking     draft
		had, wrote string
		conflicts  int
	}{
		"a renewal":          {asking: with(renewal(), "own"), had: "own", wrote: "own," + issued},
		"a token":            {asking: client(), had: "own", wrote: "own," + issued},
		"changed meanwhile":  {asking: client(), had: "own", wrote: "own," + issued, conflicts: 1},
		"the oldest goes":    {asking: client(), had: "1,2,3,4,5,6,7,8", wrote: "2,3,4,5,6,7,8," + issued},
		"an earlier machine": {asking: with(renewal(), "old"), had: "own"},
		"before the join":    {asking: with(renewal(), "old")},
		"known":              {asking: client(), had: issued},
	} {
		t.Run(name, func(t *testing.T) {
			var patch struct{ Data map[string]string }
			api := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodGet {
					fmt.Fprintf(w, `{"metadata": {"labels": {%q: "node"}}, "data": {"tokenID": "aaaaaa", "credentials": %q}}`, inventoryLabel, c.had)
				} else if c.conflicts--; c.conflicts >= 0 {
					w.WriteHeader(http.StatusConflict)
				} else {
					_ = json.NewDecoder(r.Body).Decode(&patch)
				}
			})
			signed := request{Metadata: kube.Metadata{UID: "u"}, Spec: c.asking.signed(t)}
			signed.Status.Certificate = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("der")})

			recorded, err := recordAll(t.Context(), api, map[string]request{"csr": signed}, nil)
			if err != nil || !recorded["u"] || patch.Data["credentials"] != c.wrote {
				t.Errorf("wrote %v, recorded %v, error %v", patch.Data, recorded, err)
			}
		})
	}
}
