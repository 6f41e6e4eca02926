package balancer

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func list(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "backends")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// poolOf has no monitors, so each backend's health stays as given.
func poolOf(t *testing.T, preferred string, health map[string]int32) *pool {
	p := &pool{preferred: preferred, timing: timing{reread: time.Hour, dialTimeout: time.Minute}, backends: map[string]*backend{}}
	for address, state := range health {
		p.backends[address] = newBackend(t.Context(), address)
		p.backends[address].health.Store(state)
	}
	return p
}

func TestReadBackends(t *testing.T) {
	got, err := readBackends(list(t, "# note\r\n a:1 \r\n\nb:2\na:1\n"))
	if err != nil || !slices.Equal(got, []string{"a:1", "b:2"}) {
		t.Errorf("%q, %v", got, err)
	}
	for _, line := range []string{"a", "a:0", "a:65536", ":1", "a:https", "https://a:1", "u@a:1"} {
		if _, err := readBackends(list(t, "b:2\n"+line)); err == nil || !strings.Contains(err.Error(), "backends:2:") {
			t.Errorf("%q: %v", line, err)
		}
	}
}

func TestHealthOutranksPreference(t *testing.T) {
	for preferred, want := range map[string]string{"a": "abcde", "b": "bacde"} {
		p, got := poolOf(t, preferred, map[string]int32{"a": ready, "b": ready, "c": unchecked, "d": unready, "e": unreachable}), ""
		for _, backend := range p.candidates() {
			got += backend.address
		}
		if got != want {
			t.Errorf("preferring %s gives %s", preferred, got)
		}
	}
	if first := poolOf(t, "a", map[string]int32{"a": unchecked, "b": ready}).candidates()[0]; first.address != "b" {
		t.Errorf("%s comes first", first.address)
	}
}

func TestReloadKeepsTheLastGoodListAndRetiresWhatLeft(t *testing.T) {
	p := poolOf(t, "", map[string]int32{"a:1": ready, "b:1": ready})
	stays, leaves := p.backends["a:1"], p.backends["b:1"]
	for _, broken := range []string{"", "a:1\nb"} {
		if p.file = list(t, broken); p.reload(t.Context()) == nil || len(p.backends) != 2 {
			t.Errorf("%q was taken", broken)
		}
	}
	if p.file = list(t, "a:1"); p.reload(t.Context()) != nil || len(p.backends) != 1 || p.backends["a:1"] != stays {
		t.Errorf("the backends are %v", p.backends)
	}
	if stays.lease().Err() != nil || leaves.lease().Err() == nil {
		t.Error("the wrong connections were closed")
	}
}

func TestOnlySilenceClosesConnections(t *testing.T) {
	for name, c := range map[string]struct {
		err           error
		checks        int
		heard, closed bool
		health        int32
	}{
		"ready":          {nil, silentChecks, false, false, ready},
		"draining":       {errors.New("500"), silentChecks, false, false, unready},
		"refusing":       {syscall.ECONNREFUSED, silentChecks, false, false, unready},
		"briefly silent": {context.DeadlineExceeded, silentChecks - 1, false, false, unreachable},
		"slow":           {context.DeadlineExceeded, silentChecks, true, false, unreachable},
		"silent":         {context.DeadlineExceeded, silentChecks, false, true, unreachable},
		"no route":       {syscall.EHOSTUNREACH, silentChecks, false, true, unreachable},
	} {
		b := newBackend(t.Context(), name)
		lease := b.lease()
		for range c.checks {
			b.heard.Store(c.heard)
			b.record(c.err)
		}
		if (lease.Err() != nil) != c.closed || b.health.Load() != c.health || b.lease().Err() != nil {
			t.Errorf("%s: old lease %v, new lease %v, health %d", name, lease.Err(), b.lease().Err(), b.health.Load())
		}
	}
}

func TestChecksFollowNeed(t *testing.T) {
	for name, c := range map[string]struct {
		open    int32
		talking bool
		checks  int
	}{"unused": {0, false, 0}, "busy": {1, true, 0}, "quiet": {1, false, 60 / quietTicks}} {
		synctest.Test(t, func(t *testing.T) {
			b, checks := newBackend(t.Context(), name), 0
			b.open.Store(c.open)
			go b.watch(standard, func() error { checks++; return nil })
			for range 121 {
				b.heard.Store(c.talking)
				time.Sleep(time.Second / 2)
			}
			if synctest.Wait(); checks != c.checks {
				t.Errorf("%s: %d checks in a minute", name, checks)
			}
		})
	}
}

func hang() error {
	time.Sleep(standard.checkTimeout)
	return context.DeadlineExceeded
}

func TestADeadBackendLosesItsConnectionsUnasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, began := newBackend(t.Context(), "dead"), time.Now()
		lease := b.lease()
		b.open.Store(1)
		go b.watch(standard, hang)
		if <-lease.Done(); time.Since(began) != 15*time.Second {
			t.Errorf("closed after %s", time.Since(began))
		}
		b.retire()
		time.Sleep(time.Minute)
	})
}

func TestANewClientGoesByFreshChecks(t *testing.T) {
	for name, fault := range map[string]func() error{"draining": func() error { return errors.New("500") }, "dead": hang} {
		synctest.Test(t, func(t *testing.T) {
			p, checks := poolOf(t, name, map[string]int32{name: ready, "back": unready}), 0
			p.timing = standard
			go p.backends[name].watch(standard, fault)
			go p.backends["back"].watch(standard, func() error { checks++; return nil })
			p.refresh()
			p.backends["back"].refresh(standard.check)
			if synctest.Wait(); p.candidates()[0].address != "back" || checks != 1 {
				t.Errorf("%s: %s comes first, after %d checks", name, p.candidates()[0].address, checks)
			}
			time.Sleep(time.Minute)
		})
	}
}

func TestAClientPassesADeadBackendUnawares(t *testing.T) {
	listen := func() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }
	front, live, dead := listen(), listen(), listen()
	defer live.Close()
	dead.Close()
	p := poolOf(t, dead.Addr().String(), map[string]int32{dead.Addr().String(): ready, live.Addr().String(): ready})
	go p.serve(t.Context(), front)
	go func() {
		// It answers after the client's half-close, which must therefore pass both ways.
		if server, err := live.Accept(); err == nil {
			asked, _ := io.ReadAll(server)
			server.Write(append(asked, " back"...))
			server.Close()
		}
	}()

	client := must(net.Dial("tcp", front.Addr().String())).(*net.TCPConn)
	defer client.Close()
	client.SetDeadline(time.Now().Add(time.Minute))
	must(client.Write([]byte("there and")))
	client.CloseWrite()
	if got := string(must(io.ReadAll(client))); got != "there and back" {
		t.Errorf("got %q", got)
	}
	if p.candidates()[0].address != live.Addr().String() {
		t.Error("the dead backend still comes first")
	}
}
