package containerd

import (
	"cmp"
	"errors"
	"path/filepath"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine"
)

const defaultHostsDir = "/etc/containerd/certs.d"

// HostsDir is where containerd looks first for registries' hosts.toml, given the user's config at path.
func HostsDir(disk machine.Disk, path string) string {
	config, _ := userConfig(disk, path)
	return cmp.Or(append(hostsDirs(config), defaultHostsDir)...)
}

func hostsDirs(config domain.Document) []string {
	return filepath.SplitList(config.Text(registryKey(config, "config_path")...))
}

func registryKey(config domain.Document, keys ...string) []string {
	return append([]string{"plugins", pluginsOf(config).images, "registry"}, keys...)
}

// keepRegistriesWorking has the user's registry settings mean on containerd 2 what they do on 1.
func keepRegistriesWorking(config domain.Document) {
	switch dirs := hostsDirs(config); {
	case len(dirs) > 1:
		// From 2.1 pulls go through the transfer service, which takes the whole list for one directory.
		// containerd 2 reads this table in a version 2 config too, and containerd 1 ignores it.
		config.Set(true, "plugins", imagesPlugin, "use_local_image_pull")
	case len(dirs) == 0 && hasMirrors(config):
		// 2.2.1 has a default here, and starts no CRI with both.
		config.Set("", registryKey(config, "config_path")...)
	}
}

// addRegistries has containerd read the hosts.toml files, and gives it the passwords.
//
// registry.configs is deprecated, but is the only place for them. An Authorization header in hosts.toml
// would be sent ahead of a pod's own pull secret, and would be lost where the user has a file for that host.
func addRegistries(config domain.Document, registries map[string]domain.Registry) error {
	if len(registries) == 0 {
		return nil
	}
	at := func(keys ...string) []string { return registryKey(config, keys...) }
	if len(hostsDirs(config)) == 0 {
		if hasMirrors(config) || hasTLS(config) {
			return ErrOldRegistries
		}
		config.Set(defaultHostsDir, at("config_path")...)
	}
	for name, registry := range registries {
		if name == "docker.io" {
			name = "registry-1.docker.io"
		}
		if registry.Username != "" && config.Get(at("configs", name, "auth")...) == nil {
			config.Set(map[string]any{"username": registry.Username, "password": string(registry.Password)}, at("configs", name, "auth")...)
		}
	}
	return nil
}

// ErrOldRegistries comes with a usable config that goes without the registries section.
var ErrOldRegistries = errors.New(UserConfig + " sets registry.mirrors or a registry's tls, which containerd cannot combine with the registries section")

func hasMirrors(config domain.Document) bool {
	return len(table(config, registryKey(config, "mirrors")...)) > 0
}

func hasTLS(config domain.Document) bool {
	configs := table(config, registryKey(config, "configs")...)
	for name := range configs {
		if configs.Get(name, "tls") != nil {
			return true
		}
	}
	return false
}
