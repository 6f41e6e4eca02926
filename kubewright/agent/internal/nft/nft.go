// Package nft keeps tables of the agent's own in nftables.
package nft

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

const (
	toolTimeout    = 30 * time.Second
	removeAttempts = 3
)

// Table holds only chains and anonymous sets, so that flushing it leaves nothing behind.
type Table struct {
	// Name starts with the family, as in "ip kubewright".
	Name string

	chains, listing string // as last loaded, and as nft listed them just after
}

// Load replaces the table's rules in one transaction, unless these are the ones that it loaded last.
func (t *Table) Load(ctx context.Context, chains string) (err error) {
	if t.listing != "" && chains == t.chains {
		return nil
	}
	t.listing = ""
	definition := fmt.Sprintf("table %s {\n%s}\n", t.Name, chains)
	// A flush keeps the hooks, so no packet slips between an old chain and a new one. It cannot change a hook.
	if t.after(ctx, "flush", definition) != nil {
		if err := t.after(ctx, "delete", definition); err != nil {
			return err
		}
	}
	t.chains = chains
	t.listing, err = t.list(ctx)
	return err
}

// Check tells whether someone else has changed the table, and then makes the next Load a real one.
func (t *Table) Check(ctx context.Context) (changed bool) {
	if t.listing == "" {
		return false
	}
	if found, _ := t.list(ctx); found != t.listing {
		t.listing = ""
	}
	return t.listing == ""
}

// Remove tries again if a signal ends nft: systemd stops a unit by signalling all its processes, even one just started.
func (t *Table) Remove(ctx context.Context) (err error) {
	t.listing = ""
	for range removeAttempts {
		if _, err = t.list(ctx); err == nil {
			err = t.after(ctx, "delete", "")
		} else if !signalled(err) {
			// Without the program, or the kernel's support for this family, there is no such table.
			return ctx.Err()
		}
		if !signalled(err) {
			break
		}
	}
	return err
}

func signalled(err error) bool {
	ended, ran := errors.AsType[*exec.ExitError](err)
	return ran && !ended.Exited()
}

// after adds the table first, so that the verb succeeds whether it was there or not.
func (t *Table) after(ctx context.Context, verb, rest string) error {
	_, err := Tool(ctx, fmt.Sprintf("add table %s\n%s table %[1]s\n%[3]s", t.Name, verb, rest), "nft", "-f", "-")
	return err
}

func (t *Table) list(ctx context.Context) (string, error) {
	return Tool(ctx, "", "nft", "list table "+t.Name)
}

// Set writes an anonymous set, which must not be empty.
func Set[T any](elements []T) string {
	texts := make([]string, len(elements))
	for index, element := range elements {
		texts[index] = fmt.Sprint(element)
	}
	return "{ " + strings.Join(texts, ", ") + " }"
}

// Tool runs a firewall program, and returns what it prints.
func Tool(ctx context.Context, input, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, toolTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, name, args...)
	command.Stdin = strings.NewReader(input)
	output, err := command.Output()
	if failed, ran := errors.AsType[*exec.ExitError](err); ran {
		err = fmt.Errorf("%w: %.1000s", err, strings.TrimSpace(string(failed.Stderr)))
	}
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", name, strings.Join(args, " "), err)
	}
	return string(output), nil
}
