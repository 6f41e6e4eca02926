package netpol

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"kubewright.invalid/agent/internal/kube"
)

func serve(t *testing.T, handler http.HandlerFunc) *kube.Client {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	ca := filepath.Join(t.TempDir(), "ca.crt")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return kube.New(kube.Config{Server: server.URL, CAFile: ca})
}

func TestAControllerStepsInOnlyForOneThatHasStoppedWriting(t *testing.T) {
	writes := make(chan string, 10)
	p := publisher{name: "me", client: serve(t, func(_ http.ResponseWriter, r *http.Request) { writes <- r.Method })}
	by := func(name, version string) configMap {
		return configMap{Metadata: kube.Metadata{ResourceVersion: version, Annotations: map[string]string{writer: name}}}
	}
	wanted, began := content(nil, compiled{}), time.Now()
	for index, step := range []struct {
		found configMap
		at    time.Duration
		want  string
	}{
		{configMap{}, 0, "POST"}, {by("me", "1"), 0, "PUT"}, {wanted, 0, ""},
		{by("other", "2"), 0, ""}, {by("other", "3"), takeOver, ""}, {by("other", "3"), 2 * takeOver, "PUT"},
	} {
		if _, err := p.publish(t.Context(), step.found, wanted, began.Add(step.at)); err != nil {
			t.Fatal(err)
		}
		wrote := ""
		if len(writes) > 0 {
			wrote = <-writes
		}
		if wrote != step.want {
			t.Errorf("step %d wrote %q, not %q", index, wrote, step.want)
		}
	}
}

func TestPodsAreListedOnlyWhileThereArePoliciesAndNothingIsPublishedWithoutThem(t *testing.T) {
	release := make(chan struct{})
	const item = `{"metadata": {"namespace": %q, "name": "same"}, "spec": {"nodeName": "n"}}`
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.FormValue("watch") != "":
			<-r.Context().Done()
		case r.URL.Path == "/none":
			fmt.Fprint(w, `{"items": []}`)
		case r.URL.Path == "/api/v1/namespaces", r.URL.Path == "/some":
			fmt.Fprint(w, `{"items": [{"metadata": {"name": "one"}}, {"metadata": {"name": "two"}}]}`)
		case r.FormValue("continue") == "":
			fmt.Fprintf(w, `{"metadata": {"continue": "next"}, "items": [`+item+`]}`, "one")
		default:
			<-release
			fmt.Fprintf(w, `{"items": [`+item+`]}`, "two")
		}
	})
	finish := sync.OnceFunc(func() { close(release) })
	defer finish()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	none, some := kube.Watch[policy](ctx, client, "/none"), kube.Watch[policy](ctx, client, "/some")
	<-none.Changed()
	<-some.Changed()
	p := publisher{client: client}
	if _, complete := p.wanted(ctx, none); !complete || p.pods != nil {
		t.Fatal("it needs pods without a policy")
	}
	p.wanted(ctx, some)
	<-p.namespaces.Changed()
	if _, complete := p.wanted(ctx, some); complete {
		t.Fatal("it would publish with a page of pods missing")
	}
	finish()
	<-p.pods.Changed()
	wanted, complete := p.wanted(ctx, some)
	if published, err := decode(wanted.BinaryData[dataKey]); !complete || err != nil || len(published.Pods) != 2 {
		t.Fatalf("published %+v: %v", published, err)
	}
	if p.wanted(ctx, none); p.pods != nil {
		t.Error("it goes on watching pods")
	}
}
