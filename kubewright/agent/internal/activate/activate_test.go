package activate

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/fault"
	"kubewright.invalid/agent/internal/stage"
)

// These sets have no unit files and no host settings, so an activation leaves this machine alone.
func scratch(t *testing.T) string {
	before := disk.State
	disk.State = t.TempDir()
	t.Cleanup(func() { disk.State = before })
	return t.TempDir()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func text(line string) stage.File { return stage.File{Lines: []string{line}, Mode: "0600"} }

func of(owner string, file stage.File) stage.File {
	file.Owner = owner
	return file
}

// holds takes "" for a file that must not be there.
func holds(t *testing.T, want map[string]string) {
	t.Helper()
	for path, content := range want {
		if got, _ := os.ReadFile(path); string(got) != content {
			t.Errorf("%s holds %q, not %q", filepath.Base(path), got, content)
		}
	}
}

// picky is a group whose units do not start with a file that says "bad".
var picky = group{start: func(ctx context.Context, _ request, files stage.Set) error {
	for _, file := range files {
		if string(file.Content()) == "bad" {
			return errors.New("it does not start")
		}
	}
	return ctx.Err()
}}

func run(ctx context.Context, g group, name string, to stage.Set) error {
	from, err := stage.Active(name)
	if err != nil {
		return err
	}
	return g.activate(ctx, request{Group: name}, from, to)
}

func rolledBack(t *testing.T, err error) {
	t.Helper()
	if err == nil || !strings.HasSuffix(err.Error(), "the node is back on its last good configuration") {
		t.Fatalf("no rollback: %v", err)
	}
}

func keep(t *testing.T, kind string, sets map[string]stage.Set) {
	groups := map[string]any{}
	for name, set := range sets {
		groups[name] = map[string]any{"files": set}
	}
	payload, err := json.Marshal(map[string]any{"groups": groups})
	check(t, errors.Join(err, stage.Keep(kind, payload)))
}

func TestARollbackLeavesAnotherGroupsCertificateBesideItsKey(t *testing.T) {
	root := scratch(t)
	certificate, key, config := root+"/ca.crt", root+"/ca.key", root+"/config"
	// As release 1ff6d84 left it: both groups have the certificate.
	check(t, run(t.Context(), picky, "control-plane", stage.Set{certificate: text("1"), key: text("1")}))
	check(t, run(t.Context(), picky, "node", stage.Set{certificate: text("1"), config: text("good")}))

	check(t, run(t.Context(), picky, "control-plane", stage.Set{certificate: text("2"), key: text("2")}))
	rolledBack(t, run(t.Context(), picky, "node", stage.Set{certificate: of("control-plane", text("2")), config: text("bad")}))
	holds(t, map[string]string{certificate: "2", key: "2", config: "good"})
	if active, _ := stage.Active("node"); active.Drifted() != nil {
		t.Errorf("drifted: %v", active.Drifted())
	}
}

func TestARollbackTakesBackACertificateWithItsKeyButNotWhoSigns(t *testing.T) {
	root := scratch(t)
	certificate, key, signer, added := root+"/a.crt", root+"/a.key", root+"/signer", root+"/added"
	g := group{start: picky.start, facts: []string{signer}}
	check(t, run(t.Context(), g, "node", stage.Set{certificate: text("1"), key: text("1"), signer: text("1")}))
	rolledBack(t, run(t.Context(), g, "node", stage.Set{certificate: text("2"), key: text("2"), signer: text("2"), added: text("bad")}))
	holds(t, map[string]string{certificate: "1", key: "1", signer: "2", added: ""})
}

func TestARollbackHasTimeOfItsOwn(t *testing.T) {
	config := scratch(t) + "/config"
	check(t, run(t.Context(), picky, "node", stage.Set{config: text("good")}))
	ctx, runOut := context.WithCancel(t.Context())
	slow := group{start: func(ctx context.Context, r request, files stage.Set) error {
		runOut()
		if _, limited := ctx.Deadline(); !limited {
			return errors.New("it could wait for ever")
		}
		return picky.start(ctx, r, files)
	}}
	rolledBack(t, run(ctx, slow, "node", stage.Set{config: text("slow")}))
	holds(t, map[string]string{config: "good"})
}

func TestAFileThatMovesToAnotherGroupIsHandedOverAsItIs(t *testing.T) {
	root := scratch(t)
	moved, config := root+"/sysctls", root+"/config"
	check(t, run(t.Context(), picky, "host", stage.Set{moved: text("1")}))
	check(t, run(t.Context(), picky, "node", stage.Set{config: text("good")}))

	next := stage.Set{moved: text("2"), config: text("bad")}
	keep(t, "files", map[string]stage.Set{"node": next})
	check(t, stage.HandOver(allGroups...))
	check(t, run(t.Context(), picky, "host", stage.Set{}))
	holds(t, map[string]string{moved: "1"})
	rolledBack(t, run(t.Context(), picky, "node", next))
	holds(t, map[string]string{moved: "1"})
	next[config] = text("good")
	check(t, run(t.Context(), picky, "node", next))
	holds(t, map[string]string{moved: "2"})
}

func TestWhatAKilledActivationWroteGoesWithTheNext(t *testing.T) {
	root := scratch(t)
	certificate, key, added := root+"/a.crt", root+"/a.key", root+"/added.key"
	first := stage.Set{certificate: text("1"), key: text("1")}
	check(t, run(t.Context(), picky, "etcd", first))
	// It was killed between two renames.
	_, err := stage.Try("etcd", first, stage.Set{certificate: text("2"), key: text("key 2"), added: text("key 2")})
	check(t, errors.Join(err, stage.Apply(t.Context(), nil, stage.Set{certificate: text("2"), added: text("key 2")})))

	check(t, run(t.Context(), picky, "etcd", first))
	holds(t, map[string]string{certificate: "1", key: "1", added: ""})
	records, _ := filepath.Glob(disk.State + "/active/*")
	if len(records) != 1 {
		t.Errorf("records: %v", records)
	}
}

func TestWhatAFailedFirstActivationWroteGoesWithTheNext(t *testing.T) {
	root := scratch(t)
	secret, setting := root+"/secret", root+"/setting"
	if run(t.Context(), picky, "node", stage.Set{secret: text("word"), setting: text("bad")}) == nil {
		t.Fatal("it started")
	}
	check(t, run(t.Context(), picky, "node", stage.Set{setting: text("good")}))
	holds(t, map[string]string{secret: "", setting: "good"})
}

func TestNoFileChangesUnlessAllCanBeWritten(t *testing.T) {
	root := scratch(t)
	certificate, key := root+"/a.crt", root+"/a.key"
	first := stage.Set{certificate: text("1"), key: text("1")}
	check(t, stage.Apply(t.Context(), nil, first))
	check(t, os.MkdirAll(root+"/.a.key.part/in-the-way", 0o700))
	if err := stage.Apply(t.Context(), first, stage.Set{certificate: text("2"), key: text("2")}); err == nil {
		t.Error("it was written")
	}
	holds(t, map[string]string{certificate: "1", key: "1"})
}

func TestTheLastSecretLeavesTheStagedKeys(t *testing.T) {
	secret := scratch(t) + "/secret"
	keys := stage.Set{secret: text("password")}
	keep(t, "keys", map[string]stage.Set{"node": keys})
	check(t, endEarlier(t.Context(), []byte(`{"host": {"keyless": false}}`)))
	if !disk.Exists(disk.State + "/staged/keys.json") {
		t.Fatal("keys that await their activation are gone")
	}
	check(t, endEarlier(t.Context(), []byte(`{"host": {"keyless": true}}`)))
	holds(t, map[string]string{disk.State + "/staged/keys.json": ""})
}

func withScript(t *testing.T, root, line string) stage.Set {
	before := beforeJoin
	beforeJoin = root + "/before-join"
	t.Cleanup(func() { beforeJoin = before })
	return stage.Set{beforeJoin: {Lines: []string{"#!/bin/sh", "printf x >>" + root + "/ran", line}, Mode: "0700"}}
}

func TestBeforeJoinRunsOnANewMachineUntilItHasSucceeded(t *testing.T) {
	root := scratch(t)
	if err := run(t.Context(), picky, "node", withScript(t, root, "exit 3")); err == nil || fault.Of(err).Code != "before-join-failed" {
		t.Fatal(err)
	}
	for _, line := range []string{"true", "echo again"} {
		check(t, run(t.Context(), picky, "node", withScript(t, root, line)))
	}
	holds(t, map[string]string{root + "/ran": "xx"})
}

func TestBeforeJoinDoesNotRunOnAMachineThatHasJoined(t *testing.T) {
	for name, join := range map[string]func() error{
		"worker":                   func() error { return stage.SetActive("node", stage.Set{}) },
		"controller":               func() error { return stage.SetActive("etcd", stage.Set{}) },
		"killed before its record": func() error { return disk.Write(disk.State+"/etcd-started", []byte("token"), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			root := scratch(t)
			check(t, join())
			check(t, run(t.Context(), picky, "node", withScript(t, root, "true")))
			holds(t, map[string]string{root + "/ran": ""})
		})
	}
}

// pair is a certificate that signs itself, and its key.
func pair(t *testing.T) (certificate, key stage.File) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	check(t, err)
	encoded, err := x509.MarshalECPrivateKey(private)
	check(t, err)
	return stage.File{Data: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})},
		stage.File{Data: pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded})}
}

func TestAKeyMustBeItsCertificates(t *testing.T) {
	certificate, key := pair(t)
	_, other := pair(t)
	check(t, checkPairs(stage.Set{disk.PKI + "/a.crt": certificate, disk.PKI + "/a.key": key, disk.PKI + "/sa.key": other}))
	if err := checkPairs(stage.Set{disk.PKI + "/a.crt": certificate, disk.PKI + "/a.key": other}); err == nil {
		t.Error("another key passes")
	}
}

func TestTheKubeletsFilesOfARetiredCAGo(t *testing.T) {
	folder := t.TempDir()
	old, _ := pair(t)
	current, _ := pair(t)
	for name, file := range map[string]stage.File{"client-2026-01": old, "server-2026-01": old, "client-2026-02": current, "server-2026-02": {}} {
		check(t, os.WriteFile(folder+"/kubelet-"+name+".pem", file.Content(), 0o600))
	}
	check(t, removeRetired(folder, stage.Set{signerFile: current}))
	left, _ := filepath.Glob(folder + "/*")
	if !slices.Equal(left, []string{folder + "/kubelet-client-2026-02.pem", folder + "/kubelet-server-2026-02.pem"}) {
		t.Errorf("left: %v", left)
	}
}
