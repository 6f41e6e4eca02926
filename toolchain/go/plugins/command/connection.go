package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/retry"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// Hop is one SSH server. Check has filled in the defaults.
type Hop struct {
	Host               string  `pulumi:"host"`
	Port               int     `pulumi:"port,optional"`
	HostKey            *string `pulumi:"hostKey,optional"`
	User               string  `pulumi:"user,optional"`
	Password           *string `pulumi:"password,optional"`
	PrivateKey         *string `pulumi:"privateKey,optional"`
	PrivateKeyPassword *string `pulumi:"privateKeyPassword,optional"`
	AgentSocketPath    *string `pulumi:"agentSocketPath,optional"`
	DialErrorLimit     int     `pulumi:"dialErrorLimit,optional"`
	PerDialTimeout     int     `pulumi:"perDialTimeout,optional"`
}

// Connection is the target, behind at most one bastion.
type Connection struct {
	Hop
	Proxy *Hop `pulumi:"proxy,optional"`
}

func (h *Hop) address() string { return net.JoinHostPort(h.Host, strconv.Itoa(h.Port)) }

func (h *Hop) config() (*ssh.ClientConfig, error) {
	// The timeout covers the TCP connect alone. With no hostKey, any server passes.
	config := &ssh.ClientConfig{
		User: h.User, Timeout: time.Duration(h.PerDialTimeout) * time.Second, HostKeyCallback: ssh.InsecureIgnoreHostKey(),
	}
	if h.HostKey != nil {
		pinned, _, _, _, err := ssh.ParseAuthorizedKey([]byte(*h.HostKey))
		if err != nil {
			return nil, fmt.Errorf("failed to parse host key: %w", err)
		}
		// For an RSA key this offers SHA-1 only, which today's sshd refuses.
		config.HostKeyAlgorithms = []string{pinned.Type()}
		config.HostKeyCallback = ssh.FixedHostKey(pinned)
	}
	var err error
	config.Auth, err = h.credentials()
	return config, err
}

// credentials come in the official order. The library tries each kind once, so a key hides the agent's keys.
func (h *Hop) credentials() (methods []ssh.AuthMethod, err error) {
	if h.PrivateKey != nil {
		key, err := h.signer()
		if err != nil {
			return nil, err
		}
		methods = append(methods, ssh.PublicKeys(key))
	}
	if h.Password != nil {
		answer := func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return slices.Repeat([]string{*h.Password}, len(questions)), nil
		}
		methods = append(methods, ssh.Password(*h.Password), ssh.KeyboardInteractive(answer))
	}
	socket := os.Getenv("SSH_AUTH_SOCK")
	if h.AgentSocketPath != nil {
		socket = *h.AgentSocketPath
	} else if socket == "" {
		return methods, nil
	}
	// The agent is dialled even beside a key, so a stale socket fails at once.
	keyring, err := net.Dial("unix", socket)
	if err != nil {
		return nil, err
	}
	return append(methods, ssh.PublicKeysCallback(agent.NewClient(keyring).Signers)), nil
}

func (h *Hop) signer() (ssh.Signer, error) {
	if h.PrivateKeyPassword == nil {
		return ssh.ParsePrivateKey([]byte(*h.PrivateKey))
	}
	return ssh.ParsePrivateKeyWithPassphrase([]byte(*h.PrivateKey), []byte(*h.PrivateKeyPassword))
}

// persist retries every error, a wrong key included: limit + 1 attempts, or without end if the limit is negative.
func (h *Hop) persist(ctx context.Context, log logger, attempt func() error) error {
	done, _, err := retry.Until(ctx, retry.Acceptor{Accept: func(failed int, _ time.Duration) (bool, any, error) {
		err := attempt()
		if err == nil {
			return true, nil, nil
		}
		if failed == h.DialErrorLimit {
			return false, nil, fmt.Errorf("after %d failed attempts: %w", failed, err)
		}
		log(diag.Info, fmt.Sprintf("Dial %d failed: retrying", failed+1))
		return false, nil, nil
	}})
	if !done && err == nil {
		return ctx.Err()
	}
	return err
}

func (h *Hop) connect(ctx context.Context, log logger, config *ssh.ClientConfig) (client *ssh.Client, err error) {
	err = h.persist(ctx, log, func() (err error) {
		client, err = ssh.Dial("tcp", h.address(), config)
		return err
	})
	return client, err
}

func (c *Connection) dial(ctx context.Context, log logger) (*ssh.Client, error) {
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	if c.Proxy == nil {
		return c.connect(ctx, log, config)
	}
	client, err := c.throughProxy(ctx, log, config)
	if err != nil {
		return nil, fmt.Errorf("proxy: %w", err)
	}
	return client, nil
}

func (c *Connection) throughProxy(ctx context.Context, log logger, target *ssh.ClientConfig) (*ssh.Client, error) {
	config, err := c.Proxy.config()
	if err != nil {
		return nil, err
	}
	bastion, err := c.Proxy.connect(ctx, log, config)
	if err != nil {
		return nil, err
	}
	var tunnel net.Conn
	err = c.persist(ctx, log, func() (err error) {
		tunnel, err = bastion.Dial("tcp", c.address())
		return err
	})
	if err != nil {
		return nil, err
	}
	// A failed handshake closes the tunnel and no new one is opened, so these retries only hide the first error.
	var client *ssh.Client
	err = c.persist(ctx, log, func() error {
		secured, channels, requests, err := ssh.NewClientConn(tunnel, c.address(), target)
		if err == nil {
			client = ssh.NewClient(secured, channels, requests)
		}
		return err
	})
	return client, err
}
