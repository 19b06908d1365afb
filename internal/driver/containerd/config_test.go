package containerd

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"kairos-kubeadm/internal/machine/linux"
)

func dirWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestConfig(t *testing.T) {
	const (
		cri             = `plugins."io.containerd.grpc.v1.cri"`
		usual           = "disabled_plugins = []\nroot = '/opt/containerd'\n"
		images, runtime = `plugins."io.containerd.cri.v1.images"`, `plugins."io.containerd.cri.v1.runtime"`
	)
	runc := func(plugin string) string {
		return plugin + ".containerd.runtimes.runc = {runtime_type = 'io.containerd.runc.v2', options = {SystemdCgroup = true}}\n"
	}
	two := "version = 2\n" + runc(cri) + cri + ".sandbox_image = 'pause:new'\n"
	for _, tt := range []struct {
		name  string
		files map[string]string
		want  string
	}{
		{"no file", nil, usual + two},
		{"version 1", map[string]string{"config.toml": "plugins.cri.sandbox_image = 'k8s.gcr.io/pause:3.6'"}, usual + two},
		{"version 3", map[string]string{"config.toml": "version = 3"},
			usual + "version = 3\n" + runc(runtime) + images + ".pinned_images.sandbox = 'pause:new'"},
		{"an older drop-in takes the newer layout", map[string]string{
			"config.toml": "version = 4\nimports = ['a.toml']\n" + runtime + ".cni.bin_dirs = ['/main']",
			"a.toml":      "version = 2\n" + cri + " = {sandbox_image = 'mirror/pause:1', enable_selinux = true, cni.bin_dir = '/a', containerd.snapshotter = 'native'}",
		}, usual + "version = 3\n" + runc(runtime) + runtime + ".enable_selinux = true\n" + runtime + ".cni.bin_dir = '/a'\n" +
			images + " = {pinned_images.sandbox = 'mirror/pause:1', snapshotter = 'native'}"},
		{"several directories of hosts", map[string]string{"config.toml": cri + ".registry.config_path = '/a:/b'"},
			usual + two + cri + ".registry.config_path = '/a:/b'\n" + images + ".use_local_image_pull = true"},
		{"mirrors go without a directory of hosts", map[string]string{"config.toml": cri + ".registry.mirrors.a.endpoint = ['b']"},
			usual + two + cri + ".registry = {config_path = '', mirrors.a.endpoint = ['b']}"},
		{"the user's choices stay", map[string]string{"config.toml": "version = 2\nroot = '/data'\n" + cri + ".sandbox_image = 'mirror/pause:1'"},
			"disabled_plugins = []\nroot = '/data'\nversion = 2\n" + runc(cri) + cri + ".sandbox_image = 'mirror/pause:1'"},
		{"Docker's file", map[string]string{"config.toml": "disabled_plugins = ['cri', 'io.containerd.grpc.v1.cri', 'zfs']"},
			"disabled_plugins = ['io.containerd.snapshotter.v1.zfs']\nroot = '/opt/containerd'\n" + two},
		{"imports merge in order, and may loop", map[string]string{
			"config.toml":   "version = 2\nimports = ['conf.d/*.toml', 'missing.toml']\n" + cri + ".registry.config_path = '/certs'",
			"conf.d/a.toml": "imports = ['../config.toml']\n" + cri + ".cni = {bin_dir = '/a', conf_dir = '/a'}",
			"conf.d/b.toml": cri + ".cni.bin_dir = '/b'\n" + cri + ".containerd.runtimes.runc.options.SystemdCgroup = false",
		}, usual + two + cri + ".registry.config_path = '/certs'\n" + cri + ".cni = {bin_dir = '/b', conf_dir = '/a'}"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			text, err := Config(linux.Disk, filepath.Join(dirWith(t, tt.files), "config.toml"), Needs{SandboxImage: "pause:new", SystemdCgroup: true, Root: "/opt/containerd"})
			var got, want map[string]any
			if err = errors.Join(err, toml.Unmarshal(text, &got), toml.Unmarshal([]byte(tt.want), &want)); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got (%v)\n%s\nwant\n%s", err, text, tt.want)
			}
		})
	}
}

func TestBrokenImportIsNamedWithItsLine(t *testing.T) {
	dir := dirWith(t, map[string]string{"config.toml": "imports = ['bad.toml']", "bad.toml": "version = 2\nroot = /data\n"})
	if _, err := Config(linux.Disk, filepath.Join(dir, "config.toml"), Needs{}); err == nil || !strings.Contains(err.Error(), "bad.toml:2:") {
		t.Errorf("got %v", err)
	}
}
