package balancer

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"kubewright.invalid/agent/internal/kube"
)

type pool struct {
	file, caFile, preferred string
	timing

	mutex    sync.Mutex
	backends map[string]*backend
}

func (p *pool) all() []*backend {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return slices.Collect(maps.Values(p.backends))
}

// refresh brings each backend's health up to date. One that is slow to answer no longer counts as ready.
func (p *pool) refresh() {
	awaited := map[*backend]<-chan struct{}{}
	for _, backend := range p.all() {
		// A machine that is off must not hold up every client.
		if checked := backend.refresh(p.check); checked != nil && backend.health.Load() != unreachable {
			awaited[backend] = checked
		}
	}
	patience, cancel := context.WithTimeout(context.Background(), p.answer)
	defer cancel()
	for backend, checked := range awaited {
		select {
		case <-checked:
		case <-patience.Done():
			select {
			case <-checked:
			default:
				backend.health.CompareAndSwap(ready, unchecked)
			}
		}
	}
}

// candidates lists every backend, best first. Equals come in random order, which spreads all nodes' connections.
func (p *pool) candidates() []*backend {
	all := p.all()
	rank := map[*backend]int{}
	for _, backend := range all {
		rank[backend] = 2 * int(backend.health.Load())
		if backend.address == p.preferred {
			rank[backend]++
		}
	}
	rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	slices.SortStableFunc(all, func(a, b *backend) int { return cmp.Compare(rank[b], rank[a]) })
	return all
}

// follow keeps the last good list while the file is missing or broken.
func (p *pool) follow(ctx context.Context) {
	retry := kube.Retry{Task: "read the backends"}
	for kube.Sleep(ctx, p.reread) {
		if err := p.reload(ctx); err != nil {
			retry.Failed(err)
		} else {
			retry.Succeeded()
		}
	}
}

func (p *pool) reload(ctx context.Context) error {
	addresses, err := readBackends(p.file)
	if err != nil {
		return err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	next := map[string]*backend{}
	for _, address := range addresses {
		if next[address] = p.backends[address]; next[address] == nil {
			next[address] = newBackend(ctx, address)
			go next[address].monitor(p.caFile, p.timing)
		}
	}
	for address, backend := range p.backends {
		// Its connections end too: nothing would notice any more when that machine goes.
		if next[address] == nil {
			slog.Info("removed", "backend", address)
			backend.retire()
		}
	}
	p.backends = next
	return nil
}

func readBackends(path string) (addresses []string, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for index, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") || slices.Contains(addresses, line) {
			continue
		}
		host, port, _ := net.SplitHostPort(line)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" || strings.ContainsAny(host, " \t/@?#") {
			return nil, fmt.Errorf("%s:%d: %q is not host:port", path, index+1, line)
		}
		addresses = append(addresses, line)
	}
	if len(addresses) == 0 {
		return nil, fmt.Errorf("%s lists no backend", path)
	}
	return addresses, nil
}
