package main

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// knowsNoName is a name server that answers every question with NXDOMAIN.
func knowsNoName(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		message := make([]byte, 1024)
		length, _ := server.Read(message)
		// The flags follow two bytes of length and two of id.
		message[4], message[5] = 0x85, 0x83
		_, _ = server.Write(message[:length])
	}()
	return client, nil
}

func unreachable(context.Context, string, string) (net.Conn, error) {
	return nil, errors.New("no route to the name server")
}

func TestTheExitStatusNamesTheLayerThatFailed(t *testing.T) {
	open := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/cut" {
			w.Header().Set("Content-Length", "4096")
		}
		for part := 0; r.URL.Path == "/slow" && part < 25; part++ {
			w.(http.Flusher).Flush()
			time.Sleep(attemptTimeout / 20)
			_, _ = w.Write([]byte{'.'})
		}
		if r.URL.Path == "/silent" {
			<-r.Context().Done()
		}
	}))
	defer open.Close()
	closed := httptest.NewServer(nil)
	closed.Close()
	const named = "http://server.test.:8081"
	defer func(was time.Duration) { enforcerPatience, dialNameServer = was, nil }(enforcerPatience)
	enforcerPatience = 300 * time.Millisecond

	for _, each := range []struct {
		name       string
		nameServer func(context.Context, string, string) (net.Conn, error)
		args       []string
		status     int
		says       string
	}{
		{"denied", unreachable, []string{"denied", closed.URL, open.URL, "0.01"}, 0, ""},
		{"no layer", unreachable, []string{"cat", t.TempDir()}, 1, "read"},
		{"usage", unreachable, []string{"get", "ftp://server.test."}, 2, "usage:"},
		{"not denied", unreachable, []string{"denied", open.URL, open.URL, "0.01"}, notDenied, "policy:"},
		{"no such name", knowsNoName, []string{"denied", closed.URL, named, "0.01"}, noSuchName, "dns:"},
		{"no such denied name", knowsNoName, []string{"denied", named, open.URL, "0.01"}, noSuchName, "dns:"},
		{"no DNS", unreachable, []string{"denied", closed.URL, named, "0.01"}, noDNS, "dns:"},
		{"no DNS is no denial", unreachable, []string{"denied", named, open.URL, "0.01"}, noDNS, "dns:"},
		{"no connection", unreachable, []string{"denied", closed.URL, closed.URL, "0.01"}, noConnection, "connect:"},
		{"slow transfer", unreachable, []string{"get", open.URL + "/slow", "0.01"}, 0, ""},
		{"silent transfer", unreachable, []string{"get", open.URL + "/silent", "0.01"}, noTransfer, "transfer:"},
		{"no transfer", unreachable, []string{"denied", closed.URL, open.URL + "/cut", "0.01"}, noTransfer, "transfer:"},
	} {
		t.Run(each.name, func(t *testing.T) {
			dialNameServer = each.nameServer
			status, said := 0, ""
			if err := run(t.Context(), each.args, io.Discard); err != nil {
				status, said = exitStatus(err), err.Error()
			}
			if status != each.status || !strings.Contains(said, each.says) {
				t.Errorf("exits with %d, saying %q; want %d and %q", status, said, each.status, each.says)
			}
		})
	}
}
