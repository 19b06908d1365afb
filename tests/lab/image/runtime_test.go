package image

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheLabRunsWhatTheDockerfileInstalls(t *testing.T) {
	for part, want := range map[string]string{"containerd": ContainerdVersion, "runc": RuncVersion} {
		const script = `source ../../../scripts/image/download.sh; use_architecture amd64; locate "$1"; echo "$version"`
		out, err := exec.CommandContext(t.Context(), "bash", "-ec", script, "bash", part).CombinedOutput()
		if got := strings.TrimSpace(string(out)); err != nil || got != want {
			t.Errorf("the Dockerfile installs %s %s (%v), and the lab builds %s", part, got, err, want)
		}
	}
}
