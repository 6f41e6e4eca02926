package health

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"kubewright.invalid/agent/internal/fault"
)

// Ask gets a path from every server at once, and returns each one's error.
func (c Client) Ask(ctx context.Context, servers []string, path string) []error {
	errs := make([]error, len(servers))
	var group sync.WaitGroup
	for index, server := range servers {
		group.Go(func() { _, errs[index] = c.Get(ctx, "https://"+server+path) })
	}
	group.Wait()
	return errs
}

func Passed(errs []error) (count int) {
	for _, err := range errs {
		if err == nil {
			count++
		}
	}
	return count
}

// Reach waits until `needed` of the servers answer. `service` is "api" or "etcd".
func (c Client) Reach(ctx context.Context, limit time.Duration, service string, servers []string, path string, needed int) error {
	var errs []error
	if Until(ctx, limit, func(ctx context.Context) error {
		if errs = c.Ask(ctx, servers, path); Passed(errs) < needed {
			return Slow(errors.New("too few answer"), slices.ContainsFunc(errs, isSlow))
		}
		return nil
	}) == nil {
		return nil
	}
	return Unreachable(service, servers, errs)
}

var unreachableCodes = map[string]string{"api": "api-unreachable", "etcd": "etcd-unreachable"}

// Unreachable says where the way to each server ends.
func Unreachable(service string, servers []string, errs []error) *fault.Fault {
	found := &fault.Fault{Code: unreachableCodes[service],
		Seen: fmt.Sprintf("%d of %d %s servers answer from this node", Passed(errs), len(servers), service)}
	for index, err := range errs {
		if err == nil {
			continue
		}
		found.Evidence = append(found.Evidence, fmt.Sprintf("%s: %v", servers[index], err))
		if found.Cause == "" {
			explain(found, servers[index], err)
		}
	}
	return found
}

func explain(found *fault.Fault, server string, err error) {
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	status, answered := errors.AsType[*StatusError](err)
	timeout, isNet := errors.AsType[net.Error](err)
	found.Fix = "open " + server + " to this node, then run `pulumi up` again"
	switch {
	case isInvalid && invalid.Reason == x509.Expired:
		found.Code, found.Fix = "clock-or-expiry", "set this node's clock; if it is right, `pulumi up` renews the certificate"
		found.Cause = fmt.Sprintf("this node's clock says %s, outside the validity of the certificate of %s", time.Now().UTC().Format(time.RFC3339), server)
	case unverified || notTLS || strings.Contains(err.Error(), "remote error: tls") || strings.Contains(err.Error(), "HTTP response to HTTPS"):
		found.Code, found.Fix = "tls-refused", "exempt "+server+" from TLS inspection and redirection, then run `pulumi up` again"
		found.Cause = "what answers at " + server + " does not share this cluster's CA: a proxy is in the way, or it is another cluster"
	case answered && status.Status == 401:
		found.Code, found.Fix = "token-refused", "check the controllers' clocks and `api_server_flags`, then run `pulumi up` again"
		found.Cause = server + " refuses this node's credential: it has expired by that server's clock, or bootstrap tokens are switched off"
	case answered:
		found.Cause, found.Fix = server+" answers but is not healthy", "run `kubewright doctor`"
	case errors.Is(err, syscall.ECONNREFUSED):
		found.Cause = "nothing listens at " + server + ", or a firewall rejects the connection"
	case errors.Is(err, syscall.EPERM), errors.Is(err, syscall.EACCES):
		found.Cause = "this node's own firewall or routing table forbids connections to " + server
	case errors.Is(err, syscall.ENETUNREACH), errors.Is(err, syscall.EHOSTUNREACH):
		found.Cause = "there is no route to " + server + ": that machine is off, or a firewall rejects the connection"
	case isSlow(err):
		found.Cause = server + " takes connections and does not answer: it is overloaded, or large packets are lost on the way"
		found.Fix = "run `kubewright doctor`, and check that machine's load and the links' MTU"
	case isNet && timeout.Timeout():
		found.Cause = "packets to " + server + " get no answer: a firewall or security group drops them, or that machine is off"
	default:
		found.Cause = "the connection to " + server + " breaks"
	}
}
