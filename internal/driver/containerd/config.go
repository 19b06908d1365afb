// Package containerd configures containerd, and reaches its images and containers.
package containerd

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine"
)

// UserConfig is the file that an image or a cloud-config may provide.
const UserConfig = "/etc/containerd/config.toml"

// Needs are what Kubernetes needs of containerd.
type Needs struct {
	SandboxImage  string
	SystemdCgroup bool
	// Root is used if the user's config names none. It is empty for containerd's default.
	Root       string
	Registries map[string]domain.Registry
}

// stockPause matches a sandbox image that was copied from some release's defaults rather than chosen.
var stockPause = regexp.MustCompile(`^((k8s\.gcr\.io|registry\.k8s\.io)/pause:.*)?$`)

// Config is the user's file at path, if there is one, with needs laid over it. The file itself is never changed.
func Config(disk machine.Disk, path string, needs Needs) ([]byte, error) {
	config, err := userConfig(disk, path)
	if err != nil {
		return nil, err
	}
	plugins := pluginsOf(config)
	sandbox := append([]string{"plugins", plugins.images}, plugins.sandbox...)
	if needs.SandboxImage != "" && stockPause.MatchString(config.Text(sandbox...)) {
		config.Set(needs.SandboxImage, sandbox...)
	}
	setRunc(config, plugins.runtime, needs.SystemdCgroup)
	if config.Get("plugins", runtimePlugin, "containerd", "runtimes") != nil {
		// Even in an older config, containerd 2 takes this table in place of the other.
		setRunc(config, runtimePlugin, needs.SystemdCgroup)
	}
	if needs.Root != "" && config.Text("root") == "" {
		config["root"] = needs.Root
	}
	// Docker's packages switch off the one plugin that the kubelet needs.
	config[disabledPlugins] = slices.DeleteFunc(append([]string{}, config.Texts(disabledPlugins)...), func(plugin string) bool {
		return plugin == criPlugin || plugin == imagesPlugin || plugin == runtimePlugin
	})
	keepRegistriesWorking(config)
	registriesErr := addRegistries(config, needs.Registries)
	encoded, err := toml.Marshal(map[string]any(config))
	return encoded, cmp.Or(err, registriesErr)
}

func setRunc(config domain.Document, plugin string, systemdCgroup bool) {
	runc := func(keys ...string) []string {
		return append([]string{"plugins", plugin, "containerd", "runtimes", "runc"}, keys...)
	}
	if config.Text(runc("runtime_type")...) == "" {
		config.Set("io.containerd.runc.v2", runc("runtime_type")...)
	}
	config.Set(systemdCgroup, runc("options", "SystemdCgroup")...)
}
