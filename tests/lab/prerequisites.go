package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"kairos-kubeadm/tests/lab/command"
)

// ensurePrerequisites installs the host's missing tools, or says how to.
func ensurePrerequisites(ctx context.Context, log func(string, ...any)) error {
	return Need(ctx, log, map[string]string{
		"runc": "runc", "ip": "iproute2", "nsenter": "util-linux", "mmdebstrap": "mmdebstrap", "mkfs.ext4": "e2fsprogs", "losetup": "mount",
		// For building the nodes' runc.
		"gcc": "gcc", "pkg-config": "pkgconf", "/usr/include/stdio.h": "libc6-dev", "/usr/include/seccomp.h": "libseccomp-dev",
	})
}

// Need is for a scenario that needs further programs, or files given by their path, on the host. packages names each one's package.
func Need(ctx context.Context, log func(string, ...any), packages map[string]string) error {
	if os.Geteuid() != 0 {
		return errors.New("the lab needs root, for namespaces and mounts")
	}
	var missing []string
	for program, pkg := range packages {
		if _, err := exec.LookPath(program); err != nil && (!filepath.IsAbs(program) || !exists(program)) {
			missing = append(missing, pkg)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	slices.Sort(missing)
	list := strings.Join(missing, " ")
	if _, err := exec.LookPath("apt-get"); err != nil {
		return fmt.Errorf("the lab needs more packages; install them with your package manager, such as: dnf install %s", list)
	}
	log("installing %s", list)
	install := "apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq debian-archive-keyring " + list
	return command.Run(ctx, "sh", "-c", install)
}
