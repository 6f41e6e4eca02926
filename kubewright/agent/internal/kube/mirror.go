package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	listTimeout = time.Minute
	watchLength = 5 * time.Minute
)

type Metadata struct {
	Namespace, Name, UID, ResourceVersion string
	Generation                            int64
	Labels, Annotations                   map[string]string
}

// Mirror is a local copy of a collection, by name. One that spans namespaces goes by namespace/name.
type Mirror[T any] struct {
	client  *Client
	path    string
	changed chan struct{}
	version string // where the next watch starts; empty when a list is needed

	mutex   sync.Mutex
	objects map[string]T
}

// Watch keeps a Mirror of the collection at path, which may carry selectors, until ctx ends.
func Watch[T any](ctx context.Context, client *Client, path string) *Mirror[T] {
	mirror := &Mirror[T]{client: client, path: path, changed: make(chan struct{}, 1)}
	go mirror.run(ctx)
	return mirror
}

// Changed receives once for any number of changes since it last did.
func (m *Mirror[T]) Changed() <-chan struct{} { return m.changed }

// Objects returns a copy of the collection. Until the first list, known is false.
func (m *Mirror[T]) Objects() (objects map[string]T, known bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return maps.Clone(m.objects), m.objects != nil
}

func (m *Mirror[T]) Get(key string) (object T, found bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	object, found = m.objects[key]
	return object, found
}

func (m *Mirror[T]) change(edit func()) {
	m.mutex.Lock()
	edit()
	m.mutex.Unlock()
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

func (m *Mirror[T]) run(ctx context.Context) {
	retry := Retry{Task: "watch " + m.path}
	for {
		var err error
		if m.version == "" {
			err = m.list(ctx)
		}
		if err == nil {
			err = m.watch(ctx, retry.Succeeded)
		}
		pause := firstPause
		if err != nil && ctx.Err() == nil {
			// A server that was away may be back from a backup, where the old version means something else.
			m.version = ""
			pause = retry.Failed(err)
		}
		if !Sleep(ctx, pause) {
			return
		}
	}
}

// list reads page by page, so that a large cluster's Pods are never all in memory whole.
func (m *Mirror[T]) list(ctx context.Context) error {
	objects := map[string]T{}
	for query := (url.Values{"limit": {"500"}}); ; {
		var page struct {
			Metadata struct{ ResourceVersion, Continue string }
			Items    []json.RawMessage
		}
		if err := m.get(ctx, query, &page); err != nil {
			return err
		}
		for _, item := range page.Items {
			metadata, object, err := decode[T](item)
			if err != nil {
				return err
			}
			objects[m.key(metadata)] = object
		}
		if query.Set("continue", page.Metadata.Continue); page.Metadata.Continue == "" {
			m.version = page.Metadata.ResourceVersion
			m.change(func() { m.objects = objects })
			return nil
		}
	}
}

func (m *Mirror[T]) get(ctx context.Context, query url.Values, value any) error {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	status, answer, err := m.client.Do(ctx, http.MethodGet, m.with(query), "", nil)
	if err != nil {
		return err
	}
	if status != http.StatusOK {
		return Refusal(status, answer)
	}
	return json.Unmarshal(answer, value)
}

func (m *Mirror[T]) with(query url.Values) string {
	if strings.Contains(m.path, "?") {
		return m.path + "&" + query.Encode()
	}
	return m.path + "?" + query.Encode()
}

func (m *Mirror[T]) key(metadata Metadata) string {
	if metadata.Namespace == "" || strings.Contains(m.path, "/namespaces/") {
		return metadata.Name
	}
	return metadata.Namespace + "/" + metadata.Name
}

func (m *Mirror[T]) watch(ctx context.Context, working func()) error {
	ctx, cancel := context.WithTimeout(ctx, watchLength+listTimeout)
	defer cancel()
	query := url.Values{
		"watch": {"true"}, "allowWatchBookmarks": {"true"}, "resourceVersion": {m.version},
		"timeoutSeconds": {strconv.Itoa(int(watchLength.Seconds()))},
	}
	return m.client.exchange(ctx, http.MethodGet, m.with(query), "", nil, func(response *http.Response) error {
		if response.StatusCode != http.StatusOK {
			answer, _ := io.ReadAll(response.Body)
			return Refusal(response.StatusCode, answer)
		}
		for events := json.NewDecoder(response.Body); ; working() {
			var event struct {
				Type   string
				Object json.RawMessage
			}
			if err := events.Decode(&event); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if err := m.apply(event.Type, event.Object); err != nil {
				return err
			}
		}
	})
}

func (m *Mirror[T]) apply(kind string, raw json.RawMessage) error {
	if kind == "ERROR" {
		var status struct{ Code int }
		_ = json.Unmarshal(raw, &status)
		return Refusal(status.Code, raw)
	}
	metadata, object, err := decode[T](raw)
	if err != nil {
		return err
	}
	m.version = metadata.ResourceVersion
	switch kind {
	case "ADDED", "MODIFIED":
		m.change(func() { m.objects[m.key(metadata)] = object })
	case "DELETED":
		m.change(func() { delete(m.objects, m.key(metadata)) })
	}
	return nil
}

func decode[T any](raw json.RawMessage) (metadata Metadata, object T, err error) {
	var head struct{ Metadata Metadata }
	if err := errors.Join(json.Unmarshal(raw, &head), json.Unmarshal(raw, &object)); err != nil {
		return metadata, object, fmt.Errorf("decoding %q: %w", head.Metadata.Name, err)
	}
	return head.Metadata, object, nil
}
