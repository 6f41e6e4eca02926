package receive

import (
	"bufio"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/klauspost/compress/zstd"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/relay"
)

const (
	// The node ports are open between nodes on every back end.
	firstPort, ports = 30000, 2768
	connectTimeout   = 3 * time.Second
	// silenceTimeout ends a transfer that has stopped. One that is slow goes on.
	silenceTimeout = 20 * time.Second
)

// neighbour is how to fetch from another node, for as long as the operator keeps its server running.
// It travels over SSH at both ends, so each knows the other.
type neighbour struct {
	Address   string
	PublicKey []byte
	Token     string
}

// Serve offers those of the given blobs that this node has, to whoever it tells the token, until its input ends.
func Serve(_ context.Context, _ []string) error {
	var request struct {
		Address string
		Blobs   []blob
	}
	input := bufio.NewReader(os.Stdin)
	if err := readLine(input, &request); err != nil {
		return err
	}
	offer, server, err := serve(request.Address, request.Blobs)
	if err != nil {
		return err
	}
	defer server.Close()
	if err := relay.Answer(offer); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, input)
	return err
}

func serve(address string, blobs []blob) (neighbour, *http.Server, error) {
	public, private, _ := ed25519.GenerateKey(nil)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	if err != nil {
		return neighbour{}, nil, err
	}
	var listener net.Listener
	for range 20 {
		if listener, err = net.Listen("tcp", net.JoinHostPort(address, strconv.Itoa(firstPort+mathrand.IntN(ports)))); err == nil {
			break
		}
	}
	if err != nil {
		return neighbour{}, nil, err
	}
	offer := neighbour{listener.Addr().String(), public, rand.Text()}
	server := &http.Server{ReadHeaderTimeout: silenceTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		at := slices.IndexFunc(blobs, func(b blob) bool { return r.URL.Path == "/"+b.SHA256 })
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(offer.Token)) != 1 || at < 0 {
			http.NotFound(w, r)
			return
		}
		file := blobs[at].file()
		if disk.Exists(blobs[at].compressed()) {
			file = blobs[at].compressed()
			w.Header().Set("Content-Encoding", "zstd")
		}
		http.ServeFile(w, r, file)
	})}
	config := &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}}
	go server.Serve(tls.NewListener(listener, config))
	return offer, server, nil
}

// fetch returns the indexes of those that it did not get. Nothing here fails the step, since the operator has them all.
func (n neighbour) fetch(ctx context.Context, blobs []blob, missing []int, decoder *zstd.Decoder) []int {
	transport := &http.Transport{DialTLSContext: n.dial}
	defer transport.CloseIdleConnections()
	left := []int{}
	for at, index := range missing {
		b := blobs[index]
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+n.Address+"/"+b.SHA256, nil)
		var response *http.Response
		if err == nil {
			request.Header.Set("Authorization", n.Token)
			response, err = transport.RoundTrip(request)
		}
		if err != nil {
			fault.Log("no answer from %s: %v", n.Address, err)
			return append(left, missing[at:]...)
		}
		if err = fmt.Errorf("status %d", response.StatusCode); response.StatusCode == http.StatusOK {
			err = take(b, response, decoder)
		}
		response.Body.Close()
		fault.Log("fetch %s from %s: %v", b.file(), n.Address, err)
		if err != nil {
			left = append(left, index)
		}
	}
	return left
}

// take reads no more than the file can be, whatever the neighbour sends.
func take(b blob, response *http.Response, decoder *zstd.Decoder) error {
	write := func(plain io.Reader) error {
		return disk.Stream(b.file(), io.LimitReader(plain, b.Size+1), b.Mode, b.SHA256)
	}
	if response.Header.Get("Content-Encoding") != "zstd" {
		return write(response.Body)
	}
	return keeping(b, io.LimitReader(response.Body, b.Size+b.Sent), func(compressed io.Reader) error {
		return cmp.Or(decoder.Reset(compressed), write(decoder))
	})
}

func (n neighbour) dial(ctx context.Context, network, address string) (net.Conn, error) {
	plain, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	// No CA has signed its certificate. The key itself is compared instead.
	return tls.Client(impatient{plain}, &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if !ed25519.PublicKey(n.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("another server has this port")
			}
			return nil
		}}), nil
}

type impatient struct{ net.Conn }

func (c impatient) Read(buffer []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(silenceTimeout))
	return c.Conn.Read(buffer)
}

func readLine(input *bufio.Reader, value any) error {
	line, err := input.ReadBytes('\n')
	if err != nil {
		return err
	}
	return json.Unmarshal(line, value)
}
