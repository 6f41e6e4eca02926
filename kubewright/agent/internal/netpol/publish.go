package netpol

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/kube"
)

const (
	// pace joins the changes of a busy cluster into few writes.
	pace = 100 * time.Millisecond
	// takeOver is how long a controller leaves a change to the one that wrote last, whose view may be the newer.
	takeOver     = 2 * time.Second
	writer       = "kubewright.io/written-by"
	writeTimeout = 10 * time.Second
)

// Publish is the daemon on each controller.
func Publish(ctx context.Context, args []string) error {
	var config kube.Config
	flags := flag.NewFlagSet("policy-compiler", flag.ContinueOnError)
	config.Flags(flags)
	if err := flags.Parse(args); err != nil {
		return err
	}
	if err := config.Validate(); err != nil {
		return err
	}
	(&publisher{client: kube.New(config), name: disk.NodeName()}).run(ctx)
	return nil
}

type publisher struct {
	client *kube.Client
	name   string    // of this controller
	waited string    // the version of another's that is out of date,
	since  time.Time // and since when

	// These run only while there are policies.
	pods       *kube.Mirror[pod]
	namespaces *kube.Mirror[namespace]
	stop       context.CancelFunc
}

func (p *publisher) run(ctx context.Context) {
	policies := kube.Watch[policy](ctx, p.client, "/apis/networking.k8s.io/v1/networkpolicies")
	published := kube.Watch[configMap](ctx, p.client, publishedPath)
	retry := kube.Retry{Task: "publish the compiled policies"}
	var again <-chan time.Time
	for {
		var podsChanged, namespacesChanged <-chan struct{}
		if p.pods != nil {
			podsChanged, namespacesChanged = p.pods.Changed(), p.namespaces.Changed()
		}
		select {
		case <-ctx.Done():
			return
		case <-policies.Changed():
		case <-published.Changed():
		case <-podsChanged:
		case <-namespacesChanged:
		case <-again:
		}
		wanted, complete := p.wanted(ctx, policies)
		found, listed := published.Objects()
		if !complete || !listed {
			continue
		}
		if settled, err := p.publish(ctx, found[configMapName], wanted, time.Now()); err != nil && ctx.Err() == nil {
			again = time.After(retry.Failed(err))
		} else if retry.Succeeded(); !settled {
			again = time.After(takeOver / 4)
		}
		kube.Sleep(ctx, pace)
	}
}

// wanted is not complete until every collection that it needs has been listed.
func (p *publisher) wanted(ctx context.Context, mirror *kube.Mirror[policy]) (wanted configMap, complete bool) {
	policies, complete := mirror.Objects()
	if len(policies) == 0 {
		if p.pods != nil {
			p.stop()
			p.pods, p.namespaces = nil, nil
		}
		return content(policies, compiled{}), complete
	}
	if p.pods == nil {
		ctx, p.stop = context.WithCancel(ctx)
		p.pods, p.namespaces = kube.Watch[pod](ctx, p.client, "/api/v1/pods"), kube.Watch[namespace](ctx, p.client, "/api/v1/namespaces")
	}
	pods, podsListed := p.pods.Objects()
	namespaces, namespacesListed := p.namespaces.Objects()
	return content(policies, compile(policies, pods, namespaces)), podsListed && namespacesListed
}

// content also says which policies went in, so that `doctor` can tell whether it is up to date.
func content(policies map[string]policy, c compiled) configMap {
	var versions []string
	for _, each := range policies {
		versions = append(versions, fmt.Sprintf("%s/%d", each.Metadata.UID, each.Metadata.Generation))
	}
	slices.Sort(versions)
	return configMap{Data: map[string]string{"policies": disk.Sum([]byte(strings.Join(versions, " ")))}, BinaryData: map[string][]byte{dataKey: c.encode()}}
}

// publish writes on the condition that the object is still as it was found, so controllers need no lease.
func (p *publisher) publish(ctx context.Context, found, wanted configMap, now time.Time) (settled bool, err error) {
	version := found.Metadata.ResourceVersion
	if found.Data["policies"] == wanted.Data["policies"] && bytes.Equal(found.BinaryData[dataKey], wanted.BinaryData[dataKey]) {
		p.waited = ""
		return true, nil
	}
	method, path := http.MethodPut, configMaps+"/"+configMapName
	if version == "" {
		method, path = http.MethodPost, configMaps
	} else if found.Metadata.Annotations[writer] != p.name {
		if p.waited != version {
			p.waited, p.since = version, now
		}
		if now.Sub(p.since) < takeOver {
			return false, nil
		}
	}
	body, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "ConfigMap",
		"metadata": map[string]any{"name": configMapName, "resourceVersion": version, "annotations": map[string]string{writer: p.name}},
		"data":     wanted.Data, "binaryData": wanted.BinaryData})
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	status, answer, err := p.client.Do(ctx, method, path, "application/json", body)
	switch {
	case err != nil || status == http.StatusConflict:
		return false, err
	case status != http.StatusOK && status != http.StatusCreated:
		return false, kube.Refusal(status, answer)
	}
	return true, nil
}
