package host

import (
	"os"
	"testing"

	"kubewright.invalid/agent/internal/stage"
)

func TestSysctlsGoBackEvenIfTheEarlierFilesDoNotNameThem(t *testing.T) {
	before := kernel
	kernel = t.TempDir() + "/"
	t.Cleanup(func() { kernel = before })
	if err := os.WriteFile(kernel+"known", []byte("0\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	files := stage.Set{sysctlFile: {Lines: []string{"known = 1", "no.such = 1", ""}}}
	putBack := NoteKernel(files)
	if err := Load(t.Context(), files, nil); err == nil || kernelValue("known") != "1" {
		t.Fatalf("%v, with %q", err, kernelValue("known"))
	}
	if putBack(); kernelValue("known") != "0" {
		t.Errorf("it is %q", kernelValue("known"))
	}
}
