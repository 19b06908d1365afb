// Package image builds the read-only file systems that lab nodes boot from.
package image

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"kairos-kubeadm/tests/lab/cache"
	"kairos-kubeadm/tests/lab/command"
)

// Image describes what a node boots.
type Image struct {
	Kubernetes  string // a version such as "1.34.3"
	Version     string // its KAIROS_VERSION; by default such as v1.34.3-lab
	Bare        bool   // leaves the product out
	Files       fs.FS  // laid over the rest, if not nil
	Product     string // a binary to install, in place of one built from the checkout
	Root        string // a finished image's root directory, in place of Debian, the runtime, Kubernetes and the product
	NoCNI       bool   // leaves the pod network to the cluster
	GitOps      bool   // adds the container image GitOps
	Builtin     bool   // adds the container images of the built-in add-ons
	Helm        bool   // adds helm
	OldRuntime  bool   // has containerd 1.6, in place of the Dockerfile's
	KairosAgent bool   // has the real kairos-agent fire agent.boot and run the stages
}

// Archives is where an image keeps its container images.
const Archives = "usr/share/kairos-kubeadm/images"

// Agent is the node's first process.
const Agent = "/usr/bin/lab-agent"

// Hardware is what an image is to boot on.
type Hardware int

// The kinds of hardware.
const (
	Container Hardware = iota
	VM
)

// Layers returns the image's directories, topmost first. Those made from the
// checkout go into scratch, where later calls find them again.
func (i Image) Layers(ctx context.Context, hardware Hardware, scratch string) ([]string, error) {
	local := func(name string, fill func(ctx context.Context, dir string) error) func(context.Context) (string, error) {
		return func(ctx context.Context) (string, error) {
			return once(filepath.Join(scratch, name), func(dir string) error { return fill(ctx, dir) })
		}
	}
	own := i.Root == ""
	var layers []string
	for _, layer := range []struct {
		wanted bool
		dir    func(context.Context) (string, error)
	}{
		{i.Files != nil, func(context.Context) (string, error) { return filesLayer(i.Files, scratch) }},
		{i.GitOps, func(ctx context.Context) (string, error) { return gitOpsLayer(ctx, i.Kubernetes) }},
		{i.Builtin, BuiltinLayer},
		{i.Helm, local("helm", helmLayer)},
		{i.KairosAgent, kairosAgentLayer},
		{own, local(cache.Key("release", i.KairosVersion(), i.Kubernetes), func(_ context.Context, dir string) error { return i.releaseLayer(dir) })},
		{own && !i.Bare, local(cache.Key("product", i.Product), func(ctx context.Context, dir string) error { return productLayer(ctx, i.Product, dir) })},
		{hardware == Container, local("container", containerLayer)},
		{hardware == VM, local("cni", cniLayer)},
		{hardware == VM, modulesLayer},
		{true, local("kairos", kairosLayer)},
		{own && i.OldRuntime, OldRuntime},
		{own && !i.OldRuntime, Runtime},
	} {
		if !layer.wanted {
			continue
		}
		dir, err := layer.dir(ctx)
		if err != nil {
			return nil, err
		}
		layers = append(layers, dir)
	}
	if !own {
		return append(layers, i.Root), nil
	}
	kubernetes, base, err := Parts(ctx, i.Kubernetes)
	return append(layers, kubernetes, base), err
}

func filesLayer(content fs.FS, scratch string) (string, error) {
	if err := os.MkdirAll(scratch, 0o755); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(scratch, "files")
	if err != nil {
		return "", err
	}
	return dir, errors.Join(os.Chmod(dir, 0o755), os.CopyFS(dir, content))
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
