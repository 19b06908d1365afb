package image

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"kairos-kubeadm/internal/config/builtin"
	"kairos-kubeadm/tests/lab/cache"
	"kairos-kubeadm/tests/lab/command"
)

// builtinProgram is in one of the built-in add-ons' images, at the published image's path. The image's tag is the module's version.
type builtinProgram struct {
	module, pkg, path string
	// system are the base layer's files that it needs, beside busybox's tools. Without any, the image has only the program.
	system string
}

var builtinPrograms = map[string]builtinProgram{
	"flannel":                {"github.com/flannel-io/flannel", ".", "opt/bin/flanneld", iptables},
	"kube-network-policies":  {"sigs.k8s.io/kube-network-policies", "./cmd", "bin/netpol", ""},
	"local-path-provisioner": {"github.com/rancher/local-path-provisioner", ".", "usr/bin/local-path-provisioner", ""},
	"controller":             {"go.universe.tf/metallb", "./controller", "controller", ""},
	"speaker":                {"go.universe.tf/metallb", "./speaker", "speaker", ""},
}

// BuiltinLayer holds an archive of each image of the built-in add-ons.
func BuiltinLayer(ctx context.Context) (string, error) {
	base, err := baseLayer(ctx)
	if err != nil {
		return "", err
	}
	const recipe = "1"
	key := cache.Key("builtin-images", append(builtin.Images(), filepath.Base(base), fmt.Sprint(builtinPrograms), recipe)...)
	return cache.Dir(ctx, key, func(dir string) error {
		for _, ref := range builtin.Images() {
			image, err := builtinContainer(ctx, ref, base)
			if err == nil {
				err = image.archive(ref, dir)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", ref, err)
			}
		}
		return nil
	})
}

func builtinContainer(ctx context.Context, ref, base string) (image container, err error) {
	name, version, _ := strings.Cut(path.Base(ref), ":")
	program := builtinPrograms[name]
	if name == "busybox" || program.system != "" {
		tools, err := busyboxTools(ctx, base)
		if image = (container{entrypoint: "/bin/sh", layers: [][]byte{tools}}); err != nil || name == "busybox" {
			return image, err
		}
		system, err := baseFiles(ctx, base, program.system)
		if err != nil {
			return image, err
		}
		image.layers = append(image.layers, system)
	}
	binary, err := program.build(ctx, version)
	if err != nil {
		return image, err
	}
	layer, err := tarOf(map[string][]byte{program.path: binary})
	return container{entrypoint: "/" + program.path, layers: append(image.layers, layer)}, err
}

// busyboxTools is a tar with a link in /bin for each, as Alpine and busybox's own image have.
func busyboxTools(ctx context.Context, base string) ([]byte, error) {
	const script = `work=$(mktemp -d); trap 'rm -rf "$work"' EXIT; mkdir "$work/bin"; cp "$1" "$work/bin"
		for name in $("$1" --list | grep -vx busybox); do ln -s busybox "$work/bin/$name"; done
		tar -c -C "$work" bin`
	out, err := command.Output(exec.CommandContext(ctx, "sh", "-ec", script, "sh", filepath.Join(base, "usr/bin/busybox")))
	return []byte(out), err
}

// unusedBackends are two of Flannel's that the lab builds it without: one needs a C compiler, and the other a cloud's SDK.
var unusedBackends = regexp.MustCompile(`\t_ ".*/backend/(udp|tencentvpc)"\n`)

func (p builtinProgram) build(ctx context.Context, version string) ([]byte, error) {
	name := path.Base(p.path)
	dir, err := cache.Dir(ctx, cache.Key(name, p.module, version, p.pkg), func(dir string) error {
		module, err := command.Download(ctx, dir, p.module+"@"+version)
		if err != nil {
			return err
		}
		source := module.Dir
		if main, _ := os.ReadFile(filepath.Join(source, "main.go")); unusedBackends.Match(main) {
			source = filepath.Join(dir, "source")
			if err := os.CopyFS(source, os.DirFS(module.Dir)); err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(source, "main.go"), unusedBackends.ReplaceAll(main, nil), 0o644); err != nil {
				return err
			}
		}
		_, err = command.Go(ctx, source, "build", "-mod=readonly", "-ldflags=-s -w", "-o", filepath.Join(dir, name), p.pkg)
		return err
	})
	if err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, name))
}
