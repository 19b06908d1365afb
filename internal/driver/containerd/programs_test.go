//go:build e2e

package containerd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/tests/lab/image"
	"kairos-kubeadm/utils/command"
)

// understood is a config as a real containerd has loaded it.
type understood struct {
	t *testing.T
	// all is the whole. images and runtime are CRI's two halves, which containerd 1 has in one table.
	all, images, runtime domain.Document
	sandbox              string
	major                int
}

func understand(t *testing.T, root string, major int, config []byte) understood {
	t.Helper()
	file := filepath.Join(t.TempDir(), "containerd.toml")
	if err := os.WriteFile(file, config, 0o600); err != nil {
		t.Fatal(err)
	}
	dump, err := command.Command{Name: filepath.Join(root, "usr/bin/containerd"), Args: []string{"--config", file, "config", "dump"}}.Run(t.Context())
	all := map[string]any{}
	if err == nil {
		err = toml.Unmarshal([]byte(dump), &all)
	}
	if err != nil {
		t.Fatalf("%v\nfor\n%s", err, config)
	}
	plugin := func(name string) domain.Document {
		table, _ := domain.Document(all).Get("plugins", name).(map[string]any)
		return table
	}
	if major == 1 {
		cri := plugin("io.containerd.grpc.v1.cri")
		return understood{t, all, cri, cri, cri.Text("sandbox_image"), major}
	}
	images := plugin("io.containerd.cri.v1.images")
	return understood{t, all, images, plugin("io.containerd.cri.v1.runtime"), images.Text("pinned_images", "sandbox"), major}
}

func (u understood) has(table domain.Document, want any, path ...string) {
	u.t.Helper()
	if got := table.Get(path...); fmt.Sprint(got) != fmt.Sprint(want) {
		u.t.Errorf("%v is %v, want %v", path, got, want)
	}
}

// TestConfigWithRealPrograms has containerd 1.6 and 2 load what we generate. It starts no daemon.
func TestConfigWithRealPrograms(t *testing.T) {
	const (
		cri, images, runtime = `plugins."io.containerd.grpc.v1.cri"`, `plugins."io.containerd.cri.v1.images"`, `plugins."io.containerd.cri.v1.runtime"`
		imports              = "imports = ['conf.d/*.toml']\n"
		gpu                  = ".containerd.runtimes.gpu.runtime_type = 'io.containerd.runc.v2'\n"
	)
	hasGPU := func(u understood) {
		u.has(u.runtime, "io.containerd.runc.v2", "containerd", "runtimes", "gpu", "runtime_type")
	}
	severalDirectories := func(u understood) {
		u.has(u.images, "/a:/b", "registry", "config_path")
		if u.major > 1 {
			u.has(u.images, true, "use_local_image_pull")
		}
	}
	password := map[string]domain.Registry{"a.example:5000": {Username: "me", Password: `p"\`}}
	// A password alone has containerd 2 pull in the way that reads several directories.
	mirror := map[string]domain.Registry{"docker.io": {Mirrors: []string{"https://a.example"}}}
	cases := []struct {
		name         string
		since        int
		main, dropIn string
		registries   map[string]domain.Registry
		check        func(understood)
	}{
		{"a password", 1, "", "", password, func(u understood) {
			u.has(u.images, defaultHostsDir, "registry", "config_path")
			u.has(u.images, `p"\`, "registry", "configs", "a.example:5000", "auth", "password")
		}},
		{"several directories in version 2", 1, "version = 2\n" + cri + ".registry.config_path = '/a:/b'", "", mirror, severalDirectories},
		{"several directories in version 3", 2, "version = 3\n" + images + ".registry.config_path = '/a:/b'", "", mirror, severalDirectories},
		{"the user's mirrors", 1, "version = 2\n" + cri + ".registry.mirrors.'docker.io'.endpoint = ['https://a.example']", "", nil, func(u understood) {
			u.has(u.images, []string{"https://a.example"}, "registry", "mirrors", "docker.io", "endpoint")
			u.has(u.images, "", "registry", "config_path")
		}},
		{"short names", 1, "disabled_plugins = ['cri', 'zfs']\nrequired_plugins = ['overlayfs']\nplugins.opt.path = '/x'", "", nil, func(u understood) {
			u.has(u.all, []string{"io.containerd.snapshotter.v1.zfs"}, "disabled_plugins")
			u.has(u.all, []string{"io.containerd.snapshotter.v1.overlayfs"}, "required_plugins")
			u.has(u.all, "/x", "plugins", "io.containerd.internal.v1.opt", "path")
		}},
		{"version 1 under version 2", 1, "version = 2\n" + imports, "plugins.cri" + gpu, nil, hasGPU},
		{"version 2 under version 1", 1, imports + "plugins.cri" + gpu, "version = 2", nil, hasGPU},
		{"each file disables a plugin", 1, imports + "disabled_plugins = ['zfs']", "disabled_plugins = ['btrfs']", nil, func(u understood) {
			u.has(u.all, []string{"io.containerd.snapshotter.v1.zfs", "io.containerd.snapshotter.v1.btrfs"}, "disabled_plugins")
		}},
		{"version 2 under version 3", 2, "version = 3\n" + imports + runtime + gpu + runtime + ".cni.bin_dirs = ['/main']\n" + images + ".registry.config_path = '/certs'",
			"version = 2\n" + cri + ".cni.bin_dir = '/drop-in'\n" + cri + ".containerd.snapshotter = 'native'\n" + cri + ".stream_server_port = '99'", password, func(u understood) {
				hasGPU(u)
				u.has(u.runtime, "/drop-in", "cni", "bin_dir")
				// containerd drops this list only if it is the default.
				u.has(u.runtime, []string{"/opt/cni/bin"}, "cni", "bin_dirs")
				u.has(u.images, "native", "snapshotter")
				u.has(u.images, "/certs", "registry", "config_path")
				u.has(u.all, "99", "plugins", "io.containerd.grpc.v1.cri", "stream_server_port")
			}},
		{"version 3 under version 2", 2, "version = 2\n" + imports + cri + ".sandbox_image = 'registry.k8s.io/pause:3.6'\n" + cri + ".registry.config_path = '/certs'",
			"version = 3\n" + runtime + gpu, password, func(u understood) {
				hasGPU(u)
				u.has(u.images, "/certs", "registry", "config_path")
				u.has(u.images, "me", "registry", "configs", "a.example:5000", "auth", "username")
			}},
		{"version 3's tables in version 2", 1, "version = 2\n" + runtime + gpu + cri + gpu, "", nil, hasGPU},
		{"version 4", 2, "version = 4\ndisabled_plugins = ['io.containerd.cri.v1.images']\n" + runtime + gpu, "", nil, hasGPU},
		{"version 2 under version 4", 2, "version = 4\n" + imports + "plugins.'io.containerd.server.v1.debug'.address = '/debug'",
			"version = 2\nmetrics.address = '127.0.0.1:1338'\n" + cri + gpu, nil, func(u understood) {
				hasGPU(u)
				u.has(u.all, "/debug", "plugins", "io.containerd.server.v1.debug", "address")
				u.has(u.all, "127.0.0.1:1338", "plugins", "io.containerd.server.v1.metrics", "address")
			}},
	}
	for major, find := range map[int]func(context.Context) (string, error){1: image.OldRuntime, 2: image.Runtime} {
		root, err := find(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, tt := range cases {
			if major < tt.since {
				continue
			}
			t.Run(fmt.Sprintf("containerd %d/%s", major, tt.name), func(t *testing.T) {
				dir := dirWith(t, map[string]string{"config.toml": tt.main, "conf.d/a.toml": tt.dropIn})
				config, err := Config(linux.Disk, filepath.Join(dir, "config.toml"), Needs{SandboxImage: "pause:new", SystemdCgroup: true, Registries: tt.registries})
				if err != nil {
					t.Fatal(err)
				}
				u := understand(t, root, major, config)
				u.has(u.runtime, true, "containerd", "runtimes", "runc", "options", "SystemdCgroup")
				if u.sandbox != "pause:new" {
					t.Errorf("the sandbox image is %q", u.sandbox)
				}
				if disabled := u.all.Texts("disabled_plugins"); slices.Contains(disabled, "io.containerd.cri.v1.images") {
					t.Errorf("CRI is among the disabled plugins %v", disabled)
				}
				tt.check(u)
			})
		}
	}
}
