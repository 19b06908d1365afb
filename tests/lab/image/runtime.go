package image

import (
	"context"
	"os/exec"
	"path/filepath"

	"kairos-kubeadm/tests/lab/cache"
	"kairos-kubeadm/tests/lab/command"
)

// The versions that the Dockerfile installs. A test keeps them the same.
const (
	ContainerdVersion = "v2.3.5"
	RuncVersion       = "v1.5.2"
)

// Runtime returns a layer with containerd, its shim, ctr and runc in usr/bin, built from their Go modules.
// runc needs gcc, pkg-config and libseccomp's headers.
func Runtime(ctx context.Context) (string, error) {
	return cache.Dir(ctx, cache.Key("runtime", ContainerdVersion, RuncVersion), func(dir string) error {
		bin := filepath.Join(dir, "usr/bin")
		const containerd = "github.com/containerd/containerd/v2"
		var programs []string
		for _, name := range []string{"containerd", "containerd-shim-runc-v2", "ctr"} {
			programs = append(programs, containerd+"/cmd/"+name+"@"+ContainerdVersion)
		}
		stamp := "-ldflags=-s -w -X " + containerd + "/version.Version=" + ContainerdVersion
		if err := goInstall(ctx, bin, "0", append([]string{"-tags=urfave_cli_no_docs", stamp}, programs...)...); err != nil {
			return err
		}
		return goInstall(ctx, bin, "1", "-tags=seccomp,urfave_cli_no_docs,netgo,osusergo", "-ldflags=-s -w -extldflags -static",
			"github.com/opencontainers/runc@"+RuncVersion)
	})
}

// OldRuntime returns a layer with Debian's containerd 1.6 and runc in usr/bin, as nodes of the old provider have them.
func OldRuntime(ctx context.Context) (string, error) {
	return cache.Dir(ctx, "runtime-"+suite, func(dir string) error {
		const script = `mkdir -p "$1/usr/bin"; mv "$1"/root/usr/bin/containerd* "$1/root/usr/bin/ctr" "$1/root/usr/sbin/runc" "$1/usr/bin"; rm -r "$1/root"`
		if err := bootstrap(ctx, filepath.Join(dir, "root"), "extract", "containerd", "runc"); err != nil {
			return err
		}
		return command.Run(ctx, "sh", "-ec", script, "sh", dir)
	})
}

// kairosAgentPackage is older than the agent of the Dockerfile's kairos-init, whose plugin contract is the same.
const kairosAgentPackage = "github.com/kairos-io/kairos-agent/v2@v2.30.2"

func kairosAgentLayer(ctx context.Context) (string, error) {
	return cache.Dir(ctx, cache.Key("kairos-agent", kairosAgentPackage), func(dir string) error {
		// Built where it is downloaded: go install would also need the list of its versions, which not every proxy has.
		module, err := command.Download(ctx, dir, kairosAgentPackage)
		if err == nil {
			_, err = command.Go(ctx, module.Dir, "build", "-ldflags=-s -w", "-o", filepath.Join(dir, "usr/bin/kairos-agent"), ".")
		}
		return err
	})
}

// goInstall builds programs into bin with the dependencies that their own module names.
func goInstall(ctx context.Context, bin, cgo string, args ...string) error {
	cmd := exec.CommandContext(ctx, "go", append([]string{"install"}, args...)...)
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED="+cgo, "GOBIN="+bin)
	_, err := command.Output(cmd)
	return err
}
