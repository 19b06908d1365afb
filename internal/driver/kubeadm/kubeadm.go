// Package kubeadm drives the image's kubeadm.
package kubeadm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/command"
)

// timeout leaves room for pulling images over a slow link; kubeadm bounds its own waits.
const timeout = 45 * time.Minute

// Runner runs kubeadm on this node.
type Runner struct {
	Machine machine.Machine
	Env     []string
	Log     func(line string)
	// CertificatesDir is where this cluster keeps its PKI.
	CertificatesDir string
}

// Run runs kubeadm. kubeadm syncs nothing that it writes, and a key lost to a
// power cut can cost etcd its quorum, so its files are flushed as they appear.
func (r Runner) Run(ctx context.Context, args ...string) error {
	defer r.Machine.Disk.Follow(filepath.Join(r.CertificatesDir, "etcd"), r.CertificatesDir,
		paths.Manifests, paths.Kubernetes, paths.KubeletPKI, paths.Kubelet)()
	_, err := r.Machine.Programs.Run(ctx, command.Command{Name: "kubeadm", Args: args, Env: r.Env, Timeout: timeout, Log: r.Log})
	return explain(err)
}

// Documents are what kubeadm reads.
type Documents interface{ YAML() ([]byte, error) }

// RunWith runs kubeadm with documents as its --config.
func (r Runner) RunWith(ctx context.Context, documents Documents, args ...string) error {
	content, err := documents.YAML()
	if err != nil {
		return err
	}
	if err := r.Machine.Disk.Write(paths.KubeadmConfig, content, 0o600); err != nil {
		return err
	}
	defer func() { _ = r.Machine.Disk.RemoveAll(paths.KubeadmConfig) }()
	return r.Run(ctx, append(slices.Clone(args), "--config", paths.KubeadmConfig)...)
}

// Images are those that this kubeadm expects from repository, which may be empty.
func Images(ctx context.Context, m machine.Machine, version domain.Version, repository string) ([]string, error) {
	// Naming the version keeps kubeadm from asking the internet for one.
	args := []string{"config", "images", "list", "--kubernetes-version", version.String()}
	if repository != "" {
		args = append(args, "--image-repository="+repository)
	}
	out, err := m.Programs.Run(ctx, command.Command{Name: "kubeadm", Args: args})
	if err != nil {
		return nil, err
	}
	return strings.Fields(out), nil
}

// ImagesOf are those that this kubeadm expects with a ClusterConfiguration.
func ImagesOf(ctx context.Context, m machine.Machine, cluster []byte) ([]string, error) {
	out, err := m.Programs.Run(ctx, command.Command{Name: "kubeadm", Args: []string{"config", "images", "list", "--config", "/dev/stdin"}, Stdin: bytes.NewReader(cluster)})
	return strings.Fields(out), err
}

// SandboxImage is the pause image among Images.
func SandboxImage(ctx context.Context, m machine.Machine, version domain.Version, repository string) (string, error) {
	images, err := Images(ctx, m, version, repository)
	for _, image := range images {
		if strings.Contains(image, "/pause:") {
			return image, nil
		}
	}
	return "", cmp.Or(err, fmt.Errorf("kubeadm lists no pause image among %q", images))
}

var (
	causeStart = regexp.MustCompile(`(?m)^(error|\s*\[ERROR )`)
	advice     = regexp.MustCompile(`(?m)^(To see the stack trace|\[preflight\] If you know what you are doing).*$`)
)

// explain cuts kubeadm's output down to the cause, which warnings and advice surround.
func explain(err error) error {
	var failed *command.Error
	if !errors.As(err, &failed) {
		return err
	}
	start := causeStart.FindStringIndex(failed.Stderr)
	if start == nil {
		return err
	}
	cause := advice.ReplaceAllString(failed.Stderr[start[0]:], "")
	return fmt.Errorf("kubeadm: %s", strings.TrimPrefix(strings.Join(strings.Fields(cause), " "), "error: "))
}

// PodPhase is the `kubeadm init phase` that writes a static pod's manifest.
func PodPhase(component part.Name) []string {
	if component == part.Etcd {
		return []string{"etcd", "local"}
	}
	return []string{"control-plane", strings.TrimPrefix(string(component), "kube-")}
}
