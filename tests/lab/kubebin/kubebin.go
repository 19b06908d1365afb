// Package kubebin provides the real binaries of a Kubernetes release.
package kubebin

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/tests/lab/cache"
)

var binaries = []string{
	"kubeadm", "kubelet", "kubectl",
	"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy",
}

// Dir returns a directory holding kubeadm, kubelet, kubectl and the servers of
// a version such as "1.34.3". Without micromamba they are the official downloads.
// With it they come from conda-forge or, for a newer minor, from the Go module.
// Dir needs no root and is safe against concurrent callers, also in other processes.
func Dir(ctx context.Context, version string) (string, error) {
	version = strings.TrimPrefix(version, "v")
	v, err := domain.ParseVersion(version)
	if err != nil {
		return "", err
	}
	return cache.Dir(ctx, "kubernetes-"+version, func(dir string) error {
		if _, err := exec.LookPath("micromamba"); err != nil {
			return download(ctx, releases, version, dir)
		}
		if v.Minor > newestPackaged {
			return fromSource(ctx, v, dir, binaries...)
		}
		return fromConda(ctx, version, dir)
	})
}

func fromConda(ctx context.Context, version, dir string) error {
	env := filepath.Join(dir, "env")
	args := []string{"create", "--quiet", "--yes", "--no-deps", "--prefix", env, "--channel", "conda-forge"}
	for _, part := range []string{"server", "node", "client"} {
		args = append(args, "kubernetes-"+part+"=="+version)
	}
	if out, err := exec.CommandContext(ctx, "micromamba", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("micromamba %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	for _, name := range binaries {
		if err := os.Rename(filepath.Join(env, "bin", name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return os.RemoveAll(env)
}
