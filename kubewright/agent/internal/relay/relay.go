// Package relay carries the operator's API requests to this controller's API server, over the step's SSH session.
package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"kubewright.invalid/agent/internal/disk"
	"kubewright.invalid/agent/internal/kube"
)

// linePrefix sets an answer apart from what a login script prints.
const linePrefix = "kubewright: "

// Answer prints a value for the operator's side.
func Answer(value any) error {
	text, err := json.Marshal(value)
	if err == nil {
		_, err = fmt.Printf("\n%s%s\n", linePrefix, text)
	}
	return err
}

// Arguments reads a step's arguments.
func Arguments(value any) error { return json.NewDecoder(os.Stdin).Decode(value) }

func Main(ctx context.Context, _ []string) error {
	return Serve(ctx, kube.Config{Server: "https://127.0.0.1:6443", CAFile: disk.PKI + "/server-ca.crt",
		CertFile: disk.PKI + "/operator.crt", KeyFile: disk.PKI + "/operator.key"})
}

// Serve answers one request a line. Status 0 means that the API server did not answer.
func Serve(ctx context.Context, config kube.Config) error {
	client := kube.New(config)
	requests := json.NewDecoder(os.Stdin)
	for {
		var request struct{ Method, Path, Type, Body string }
		if err := requests.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		bounded, cancel := context.WithTimeout(ctx, 20*time.Second)
		status, body, err := client.Do(bounded, request.Method, request.Path, request.Type, []byte(request.Body))
		cancel()
		if err != nil {
			status, body = 0, []byte(err.Error())
		}
		if err := Answer(map[string]any{"status": status, "body": string(body)}); err != nil {
			return err
		}
	}
}
