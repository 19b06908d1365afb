package image

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"kairos-kubeadm/tests/lab/cache"
	"kairos-kubeadm/tests/lab/command"
	"kairos-kubeadm/tests/lab/kubebin"
)

// GitOps is a container image of the real git, ssh, helmfile, helm, kustomize and kubectl.
// As in Alpine, the shell and its tools are busybox. It has no helm plugin.
const GitOps = "lab.test/gitops:1"

var (
	gitPackages = []string{"git", "openssh-client", "openssh-server", "ca-certificates", "busybox-static"}
	// deployTools are conda-forge's packages.
	deployTools = map[string]string{"helmfile": "helmfile==1.5.2", "helm": "kubernetes-helm==4.2.0", "kustomize": "kustomize==5.8.1"}
)

// GitRoot returns a Debian root file system with git and OpenSSH's client and server.
func GitRoot(ctx context.Context) (string, error) {
	return cache.Dir(ctx, cache.Key("debian-git-"+suite, gitPackages...), func(dir string) error {
		return bootstrap(ctx, dir, "essential", gitPackages...)
	})
}

// gitOpsLayer holds an archive of the image GitOps, with this version's kubectl.
func gitOpsLayer(ctx context.Context, version string) (string, error) {
	const recipe = "3"
	return cache.Dir(ctx, cache.Key("gitops-image", slices.Concat(gitPackages, []string{fmt.Sprint(deployTools), version, recipe})...), func(dir string) error {
		system, err := gitFiles(ctx)
		if err != nil {
			return err
		}
		programs, err := deployPrograms(ctx, version)
		if err != nil {
			return err
		}
		image := container{layers: [][]byte{system}}
		for _, program := range programs {
			if image, err = programContainer(program, image.layers...); err != nil {
				return err
			}
		}
		image.entrypoint = "/bin/sh"
		return image.archive(GitOps, dir)
	})
}

// gitFiles has git and ssh with what they load, and a link in /bin for each of busybox's tools.
func gitFiles(ctx context.Context) ([]byte, error) {
	root, err := GitRoot(ctx)
	if err != nil {
		return nil, err
	}
	const script = `programs="/usr/bin/git /usr/bin/ssh /usr/lib/git-core/git-remote-https"
		work=$(mktemp -d); trap 'rm -rf "$work"' EXIT
		{ ls $programs /bin/busybox /etc/ssl/certs/ca-certificates.crt; ldd $programs | grep -o '/[^ :]*'; } | sort -u |
			tar -c --dereference --hard-dereference -T - | tar -x -C "$work"
		mkdir -p "$work/usr/share/git-core/templates"
		for name in $(busybox --list | grep -vx busybox); do ln -s busybox "$work/bin/$name"; done
		ln -s /usr/bin/git /usr/bin/ssh "$work/bin"; ln -s /usr/bin/git "$work/usr/lib/git-core"
		cd "$work"; tar -c *`
	out, err := command.Output(exec.CommandContext(ctx, "chroot", root, "/usr/bin/env", "TMPDIR=/tmp", "/bin/sh", "-ec", script))
	return []byte(out), err
}

func deployPrograms(ctx context.Context, version string) ([]string, error) {
	bin, err := kubebin.Dir(ctx, version)
	if err != nil {
		return nil, err
	}
	programs := []string{filepath.Join(bin, "kubectl")}
	for _, name := range []string{"helmfile", "helm", "kustomize"} {
		path, err := deployProgram(ctx, name)
		if err != nil {
			return nil, err
		}
		programs = append(programs, path)
	}
	return programs, nil
}

func deployProgram(ctx context.Context, name string) (string, error) {
	if _, err := exec.LookPath("micromamba"); err != nil {
		path, err := exec.LookPath(name)
		if err != nil {
			err = fmt.Errorf("%w; install it, or install micromamba to have it fetched", err)
		}
		return path, err
	}
	dir, err := cache.Dir(ctx, cache.Key(name, deployTools[name]), func(dir string) error {
		return command.Run(ctx, "micromamba", "create", "--quiet", "--yes", "--no-deps", "--prefix", filepath.Join(dir, "env"), "--channel", "conda-forge", deployTools[name])
	})
	return filepath.Join(dir, "env/bin", name), err
}

// Helm returns the path of the real helm, in the Dockerfile's version.
func Helm(ctx context.Context) (string, error) { return deployProgram(ctx, "helm") }

func helmLayer(ctx context.Context, dir string) error {
	helm, err := Helm(ctx)
	if err != nil {
		return err
	}
	return copyProgram(helm, filepath.Join(dir, "usr/bin/helm"))
}
