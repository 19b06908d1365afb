package image

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"kairos-kubeadm/tests/lab/cache"
	"kairos-kubeadm/tests/lab/command"
)

//go:embed files
var files embed.FS

const units = "usr/lib/systemd/system"

func copyFiles(name, dir string) error {
	static, err := fs.Sub(files, "files/"+name)
	if err != nil {
		return err
	}
	return os.CopyFS(dir, static)
}

// kairosLayer holds what makes Debian boot like Kairos.
func kairosLayer(ctx context.Context, dir string) error {
	return errors.Join(
		copyFiles("kairos", dir),
		// Mount points, which nothing could create on a read-only root.
		makeDirs(dir, "oem", "usr/lib/modules", "usr/libexec"),
		symlink("../cos-setup-fs.service", filepath.Join(dir, units, "sysinit.target.wants/cos-setup-fs.service")),
		symlink("../cos-setup-boot.service", filepath.Join(dir, units, "multi-user.target.wants/cos-setup-boot.service")),
		// Nobody logs in.
		mask(dir, "console-getty.service", "getty-static.service", "serial-getty@.service"),
		install(ctx, "./tests/lab/cmd/agent", filepath.Join(dir, Agent)),
	)
}

// containerLayer holds what a node needs because its kernel is the host's.
func containerLayer(_ context.Context, dir string) error {
	return errors.Join(copyFiles("container", dir),
		mask(dir, "proc-sys-fs-binfmt_misc.automount", "sys-kernel-config.mount", "sys-kernel-debug.mount",
			"sys-kernel-tracing.mount", "systemd-binfmt.service", "systemd-journald-audit.socket"))
}

// cniLayer offers the CNI plugins as the Dockerfile does, so that containerd needs no configuration of the lab's.
func cniLayer(ctx context.Context, dir string) error {
	checkout, err := Checkout(ctx)
	if err != nil {
		return err
	}
	from := filepath.Join(checkout, "scripts/image/units")
	return errors.Join(
		makeDirs(dir, "opt/cni/bin", "opt/cni/.work"),
		command.Run(ctx, "install", "-Dm644", from+"/opt-cni-bin.mount", filepath.Join(dir, units, "opt-cni-bin.mount")),
		command.Run(ctx, "install", "-Dm644", from+"/cni.conf", filepath.Join(dir, units, "containerd.service.d/cni.conf")),
	)
}

// Kernel returns a directory with Debian's kernel as vmlinuz, its initrd.img, and a layer of its modules.
func Kernel(ctx context.Context) (string, error) {
	return cache.Dir(ctx, "kernel-"+suite, func(dir string) error {
		if err := bootstrap(ctx, filepath.Join(dir, "root"), "essential", "linux-image-cloud-amd64", "initramfs-tools", "zstd"); err != nil {
			return err
		}
		const script = `cd "$1"; mkdir -p layer/usr/lib layer/boot
			mv root/usr/lib/modules layer/usr/lib; mv root/boot/config-* layer/boot
			mv root/boot/vmlinuz-* vmlinuz; mv root/boot/initrd.img-* initrd.img; rm -r root`
		return command.Run(ctx, "sh", "-ec", script, "sh", dir)
	})
}

func modulesLayer(ctx context.Context) (string, error) {
	kernel, err := Kernel(ctx)
	return filepath.Join(kernel, "layer"), err
}

func makeDirs(root string, dirs ...string) (err error) {
	for _, dir := range dirs {
		err = errors.Join(err, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	return err
}

func mask(root string, names ...string) (err error) {
	for _, name := range names {
		err = errors.Join(err, symlink(os.DevNull, filepath.Join(root, units, name)))
	}
	return err
}
