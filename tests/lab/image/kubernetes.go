package image

import (
	"context"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"kairos-kubeadm/tests/lab/cache"
	"kairos-kubeadm/tests/lab/command"
	"kairos-kubeadm/tests/lab/kubebin"
)

// Workload is a container image with busybox that every node has.
const Workload = "lab.test/busybox:1"

// recipe is part of the layer's cache key. Raise it when the layer's content changes.
const recipe = "2"

// kubernetesLayer holds a release's node binaries and the container images that its kubeadm asks for.
func kubernetesLayer(ctx context.Context, base, version string) (string, error) {
	key := cache.Key("layer-"+version, recipe, filepath.Base(base), fmt.Sprint(pause, coreDNS(), etcdReleases, restoreTools, crictlPackage))
	return cache.Dir(ctx, key, func(dir string) error {
		bin, err := kubebin.Dir(ctx, version)
		if err != nil {
			return err
		}
		for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
			if err := copyProgram(filepath.Join(bin, name), filepath.Join(dir, "usr/bin", name)); err != nil {
				return err
			}
		}
		if strings.HasPrefix(version, "1.29.") || strings.HasPrefix(version, "1.30.") {
			if err := addCrictl(ctx, dir); err != nil {
				return err
			}
		}
		list, err := command.Output(exec.CommandContext(ctx, filepath.Join(bin, "kubeadm"),
			"config", "images", "list", "--kubernetes-version", "v"+version))
		if err != nil {
			return err
		}
		for _, ref := range append(strings.Fields(list), Workload) {
			image, err := containerFor(ctx, ref, base, bin)
			if err != nil {
				return fmt.Errorf("%s: %w", ref, err)
			}
			if err := image.archive(ref, dir); err != nil {
				return err
			}
		}
		return nil
	})
}

const iptables = "/usr/sbin/ip*tables /usr/sbin/ip*tables-save /usr/sbin/ip*tables-restore /usr/lib/*/xtables/*.so"

func containerFor(ctx context.Context, ref, base, bin string) (container, error) {
	name, tag, _ := strings.Cut(path.Base(ref), ":")
	switch name {
	case "pause":
		return serverContainer(ctx, pause)
	case "coredns":
		return serverContainer(ctx, coreDNS())
	case "etcd":
		return etcdContainer(ctx, tag)
	case "busybox":
		layer, err := baseFiles(ctx, base, "/bin/busybox")
		return container{entrypoint: "/bin/busybox", layers: [][]byte{layer}}, err
	}

	// conda-forge's servers are position independent, so they need the loader that comes with any program.
	needs := "/usr/bin/true"
	if name == "kube-proxy" {
		needs = "/usr/sbin/conntrack " + iptables
	}
	libraries, err := baseFiles(ctx, base, needs)
	if err != nil {
		return container{}, err
	}
	return programContainer(filepath.Join(bin, name), libraries)
}

func serverContainer(ctx context.Context, s server) (container, error) {
	program, err := s.build(ctx)
	if err != nil {
		return container{}, err
	}
	return programContainer(program)
}

func etcdContainer(ctx context.Context, tag string) (container, error) {
	tool, err := RestoreTool(ctx, tag)
	if err != nil {
		return container{}, err
	}
	below, err := programContainer(tool)
	if err != nil {
		return container{}, err
	}
	program, err := Etcd(ctx, tag)
	if err != nil {
		return container{}, err
	}
	return programContainer(program, below.layers...)
}

// baseFiles returns a tar of the base layer's files that match the shell patterns, with the libraries they load.
func baseFiles(ctx context.Context, base, patterns string) ([]byte, error) {
	const script = `{ ls $1; ldd $1 2>/dev/null | grep -o '/[^ :]*'; } | sort -u | tar -c --dereference --hard-dereference -T -`
	out, err := command.Output(exec.CommandContext(ctx, "chroot", base, "/bin/sh", "-c", script, "sh", patterns))
	return []byte(out), err
}
