// Package image builds the read-only file systems that lab nodes boot from.
package image

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"kairos-kubeadm/tests/lab/cache"
	"kairos-kubeadm/tests/lab/command"
)

// Image describes what a node boots.
type Image struct {
	Kubernetes string // a version such as "1.34.3"
	Bare       bool   // leaves the product out
	Files      fs.FS  // laid over the rest, if not nil
	Product    string // a binary to install, in place of one built from the checkout
	Root       string // a finished image's root directory, in place of Debian, Kubernetes and the product
	NoCNI      bool   // leaves the pod network to the cluster
	GitOps     bool   // adds the container image GitOps
}

// Archives is where an image keeps its container images.
const Archives = "opt/kube-images"

// Agent is the node's first process.
const Agent = "/usr/bin/lab-agent"

//go:embed files
var files embed.FS

// Layers returns the image's directories, topmost first. Those made from the
// checkout go into scratch, where later calls find them again.
func (i Image) Layers(ctx context.Context, scratch string) ([]string, error) {
	kairos, err := once(filepath.Join(scratch, "kairos"), func(dir string) error { return kairosLayer(ctx, dir) })
	if err != nil {
		return nil, err
	}
	layers := []string{kairos, i.Root}
	if i.Root == "" {
		kubernetes, base, err := Parts(ctx, i.Kubernetes)
		if err != nil {
			return nil, err
		}
		layers = []string{kairos, kubernetes, base}
	}

	if !i.Bare && i.Root == "" {
		product, err := once(filepath.Join(scratch, cache.Key("product", i.Product)), func(dir string) error { return productLayer(ctx, i.Product, dir) })
		if err != nil {
			return nil, err
		}
		layers = append([]string{product}, layers...)
	}
	if i.GitOps {
		archive, err := gitOpsLayer(ctx, i.Kubernetes)
		if err != nil {
			return nil, err
		}
		layers = append([]string{archive}, layers...)
	}
	if i.Files != nil {
		extra, err := os.MkdirTemp(scratch, "files")
		if err != nil {
			return nil, err
		}
		if err := os.Chmod(extra, 0o755); err != nil {
			return nil, err
		}
		if err := os.CopyFS(extra, i.Files); err != nil {
			return nil, err
		}
		layers = append([]string{extra}, layers...)
	}
	return layers, nil
}

// Parts returns the directories of a Kubernetes release's layer and of Debian's below it.
func Parts(ctx context.Context, version string) (kubernetes, base string, err error) {
	if base, err = baseLayer(ctx); err == nil {
		kubernetes, err = kubernetesLayer(ctx, base, version)
	}
	return kubernetes, base, err
}

func once(dir string, fill func(dir string) error) (string, error) {
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := fill(dir + ".partial"); err != nil {
		return "", err
	}
	return dir, os.Rename(dir+".partial", dir)
}

// kairosLayer holds what makes Debian boot like Kairos.
func kairosLayer(ctx context.Context, dir string) error {
	static, err := fs.Sub(files, "files")
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, static); err != nil {
		return err
	}
	// Mount points, which nothing could create on a read-only root.
	for _, path := range []string{"oem", "usr/lib/modules", "usr/libexec"} {
		if err := os.MkdirAll(filepath.Join(dir, path), 0o755); err != nil {
			return err
		}
	}
	for link, target := range map[string]string{
		"sysinit.target.wants/cos-setup-fs.service":      "../cos-setup-fs.service",
		"multi-user.target.wants/cos-setup-boot.service": "../cos-setup-boot.service",
		// Masked: a node has no console, and the kernel is the host's.
		"console-getty.service":             os.DevNull,
		"getty-static.service":              os.DevNull,
		"proc-sys-fs-binfmt_misc.automount": os.DevNull,
		"sys-kernel-config.mount":           os.DevNull,
		"sys-kernel-debug.mount":            os.DevNull,
		"sys-kernel-tracing.mount":          os.DevNull,
		"systemd-binfmt.service":            os.DevNull,
		"systemd-journald-audit.socket":     os.DevNull,
	} {
		if err := symlink(target, filepath.Join(dir, "usr/lib/systemd/system", link)); err != nil {
			return err
		}
	}
	return install(ctx, "./tests/lab/cmd/agent", filepath.Join(dir, Agent))
}

// Product builds the checkout's binary and returns its path.
func Product(ctx context.Context) (string, error) {
	checkout, err := Checkout(ctx)
	if err != nil {
		return "", err
	}
	binary, err := programPath(checkout, ".")
	if err != nil {
		return "", err
	}
	return binary, command.Run(ctx, filepath.Join(checkout, "scripts/build.sh"), binary)
}

// productLayer installs a binary as the Dockerfile does. Given none, it builds the checkout's.
func productLayer(ctx context.Context, binary, dir string) error {
	checkout, err := Checkout(ctx)
	if err != nil {
		return err
	}
	if binary == "" {
		if binary, err = Product(ctx); err != nil {
			return err
		}
	}
	return command.Run(ctx, filepath.Join(checkout, "scripts/image/install-provider.sh"), binary, dir)
}

func install(ctx context.Context, pkg, path string) error {
	binary, err := Build(ctx, pkg)
	if err != nil {
		return err
	}
	return copyProgram(binary, path)
}

func copyProgram(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o755)
}

func symlink(target, link string) error {
	if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
		return err
	}
	return os.Symlink(target, link)
}

// Checkout is the root directory of the source.
func Checkout(ctx context.Context) (string, error) {
	goMod, err := command.Go(ctx, "", "env", "GOMOD")
	return filepath.Dir(goMod), err
}

// programPath stays the same between runs, so that an unchanged program is not linked again.
func programPath(checkout, pkg string) (string, error) {
	root, err := cache.Root()
	return filepath.Join(root, "programs", cache.Key("program", filepath.Join(checkout, "go.mod"), pkg)), err
}

// Build compiles one of the lab's own programs, given relative to the checkout's root, and returns its path.
func Build(ctx context.Context, pkg string) (string, error) {
	checkout, err := Checkout(ctx)
	if err != nil {
		return "", err
	}
	binary, err := programPath(checkout, pkg)
	if err != nil {
		return "", err
	}
	if _, err := command.Go(ctx, checkout, "build", "-ldflags=-s -w", "-o", binary, pkg); err != nil {
		return "", fmt.Errorf("build %s of the checkout: %w", pkg, err)
	}
	return binary, nil
}
