package kubebin

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/tests/lab/cache"
	"kairos-kubeadm/tests/lab/command"
)

// newestPackaged is the last minor that conda-forge has.
const newestPackaged = 34

var stagingModule = regexp.MustCompile(`(?m)^\s*(k8s\.io/\S+) => \./staging/`)

// Kubeadm returns the path of a version's kubeadm. Where that has to be built, it spares building the rest.
func Kubeadm(ctx context.Context, version string) (string, error) {
	v, err := domain.ParseVersion(version)
	if err != nil {
		return "", err
	}
	var dir string
	if v.Minor <= newestPackaged {
		dir, err = Dir(ctx, version)
	} else {
		dir, err = cache.Dir(ctx, "kubeadm-"+v.String(), func(dir string) error { return fromSource(ctx, v, dir, "kubeadm") })
	}
	return filepath.Join(dir, "kubeadm"), err
}

// Require makes the empty directory module a Go module that can import a release's packages.
func Require(ctx context.Context, v domain.Version, module string) error {
	if _, err := command.Go(ctx, module, "mod", "init", "lab"); err != nil {
		return err
	}
	release := "k8s.io/kubernetes@" + v.String()
	download, err := command.Download(ctx, module, release)
	if err != nil {
		return err
	}
	upstream, err := os.ReadFile(download.GoMod)
	if err != nil {
		return err
	}

	// Kubernetes names its staging modules as v0.0.0, so each needs its real version.
	edit := []string{"mod", "edit", "-require=" + release}
	for _, match := range stagingModule.FindAllSubmatch(upstream, -1) {
		edit = append(edit, fmt.Sprintf("-replace=%[1]s=%[1]s@v0.%d.%d", match[1], v.Minor, v.Patch))
	}
	_, err = command.Go(ctx, module, edit...)
	return err
}

// fromSource builds programs from Kubernetes's Go module into dir.
func fromSource(ctx context.Context, v domain.Version, dir string, programs ...string) error {
	module, err := os.MkdirTemp(dir, "module")
	if err != nil {
		return err
	}
	defer os.RemoveAll(module)
	if err := Require(ctx, v, module); err != nil {
		return err
	}
	flags := "-s -w"
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags += fmt.Sprintf(" -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=%[3]d -X %[1]s.gitMinor=%[4]d", pkg, v, v.Major, v.Minor)
	}
	// The tags are those of Kubernetes's own builds. Leaving out debugging data shortens the build.
	build := []string{"build", "-mod=mod", "-tags=selinux,notest,grpcnotrace", "-gcflags=all=-dwarf=false", "-ldflags", flags, "-o", dir + "/"}
	for _, program := range programs {
		build = append(build, "k8s.io/kubernetes/cmd/"+program)
	}
	_, err = command.Go(ctx, module, build...)
	return err
}
