// Package clusterprofile fetches the CRD of a cluster inventory.
package clusterprofile

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"

	"kairos-kubeadm/tests/lab/cache"
	"kairos-kubeadm/tests/lab/command"
)

const (
	profileModule = "sigs.k8s.io/cluster-inventory-api@v0.2.0"
	profileCRD    = "multicluster.x-k8s.io_clusterprofiles.yaml"
)

// CRD returns the real CRD, from its Go module.
func CRD(ctx context.Context) (string, error) {
	dir, err := cache.Dir(ctx, cache.Key("clusterprofile-crd", profileModule), func(dir string) error {
		// Outside the checkout, so that its go.sum stays as it is.
		download := exec.CommandContext(ctx, "go", "mod", "download", "-json", profileModule)
		download.Dir, download.Env = dir, append(os.Environ(), "GOWORK=off")
		out, err := command.Output(download)
		if err != nil {
			return err
		}
		var module struct{ Dir string }
		if err := json.Unmarshal([]byte(out), &module); err != nil {
			return err
		}
		crd, err := os.ReadFile(filepath.Join(module.Dir, "config/crd/bases", profileCRD))
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, profileCRD), crd, 0o644)
	})
	if err != nil {
		return "", err
	}
	crd, err := os.ReadFile(filepath.Join(dir, profileCRD))
	return string(crd), err
}
