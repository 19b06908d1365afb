package containerd

import (
	"maps"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
)

// The versions of containerd's config. Version 1, which a file without a version is, calls plugins by short names.
const (
	// fullNames is the one that containerd 1 and 2 both read.
	fullNames int64 = 2
	// splitCRI has CRI's settings in three plugins.
	splitCRI int64 = 3
)

const (
	criPlugin     = "io.containerd.grpc.v1.cri"
	imagesPlugin  = "io.containerd.cri.v1.images"
	runtimePlugin = "io.containerd.cri.v1.runtime"

	disabledPlugins = "disabled_plugins"
)

var pluginLists = []string{disabledPlugins, "required_plugins"}

// plugins says where a version of containerd's config keeps things.
type plugins struct {
	images, runtime string
	sandbox         []string
}

func pluginsOf(config domain.Document) plugins {
	if versionOf(config) < splitCRI {
		return plugins{criPlugin, criPlugin, []string{"sandbox_image"}}
	}
	return plugins{imagesPlugin, runtimePlugin, []string{"pinned_images", "sandbox"}}
}

func versionOf(config domain.Document) int64 {
	version, _ := config["version"].(int64)
	return version
}

// commonVersion is the oldest version that can say all that files do.
// Version 4 only moves the servers' settings to plugins, and in version 3 containerd reads them from either place.
func commonVersion(files []domain.Document) int64 {
	var versions []int64
	for _, file := range files {
		versions = append(versions, versionOf(file))
	}
	if len(files) == 0 || slices.Max(versions) < splitCRI {
		return fullNames
	}
	return max(splitCRI, slices.Min(versions))
}

// convert rewrites one file for version. It goes by what the file holds, since drop-ins often name no version.
func convert(file domain.Document, version int64) {
	for _, key := range pluginLists {
		names, _ := file[key].([]any)
		for i, name := range names {
			if text, isText := name.(string); isText {
				names[i] = fullName(text)
			}
		}
	}
	tables := table(file, "plugins")
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		move(tables, []string{name}, fullName(name))
	}
	if version >= splitCRI {
		splitCRITable(tables)
	}
}

// shortNames has the plugins of each type that version 1 could name.
var shortNames = map[string][]string{
	"gc.v1":                {"scheduler"},
	"internal.v1":          {"opt", "restart", "tracing"},
	"metadata.v1":          {"bolt"},
	"monitor.v1":           {"cgroups"},
	"runtime.v1":           {"linux"},
	"runtime.v2":           {"task"},
	"snapshotter.v1":       {"aufs", "blockfile", "btrfs", "devmapper", "native", "overlayfs", "zfs"},
	"tracing.processor.v1": {"otlp"},
}

func fullName(name string) string {
	if strings.Contains(name, ".") {
		return name
	}
	kind := "grpc.v1"
	if strings.HasSuffix(name, "-service") {
		kind = "service.v1"
	}
	for other, names := range shortNames {
		if slices.Contains(names, name) {
			kind = other
		}
	}
	return "io.containerd." + kind + "." + name
}

// Where version 3 has the keys of version 2's one CRI table. All others belong to the runtime plugin.
var (
	serverKeys = []string{
		"disable_tcp_service", "enable_tls_streaming", "stream_idle_timeout", "stream_server_address", "stream_server_port", "x509_key_pair_streaming",
	}
	imageKeys = [][]string{
		{"containerd", "disable_snapshot_annotations"}, {"containerd", "discard_unpacked_layers"}, {"containerd", "snapshotter"},
		{"image_decryption"}, {"image_pull_progress_timeout"}, {"image_pull_with_sync_fs"}, {"max_concurrent_downloads"}, {"registry"}, {"stats_collect_period"},
	}
)

func splitCRITable(tables domain.Document) {
	cri := table(tables, criPlugin)
	runtimes := table(cri, "containerd", "runtimes")
	for name := range runtimes {
		move(runtimes, []string{name, "sandbox_mode"}, name, "sandboxer")
	}
	move(tables, []string{criPlugin, "sandbox_image"}, imagesPlugin, "pinned_images", "sandbox")
	for _, key := range imageKeys {
		move(tables, append([]string{criPlugin}, key...), imagesPlugin, key[len(key)-1])
	}
	for key := range cri {
		if !slices.Contains(serverKeys, key) {
			move(tables, []string{criPlugin, key}, runtimePlugin, key)
		}
	}
	if len(cri) == 0 {
		delete(tables, criPlugin)
	}
}

// move puts the value at from, if there is one, under what is at to already.
func move(config domain.Document, from []string, to ...string) {
	value := config.Get(from...)
	if value == nil {
		return
	}
	config.Delete(from...)
	merged := map[string]any{"": value}
	if present := config.Get(to...); present != nil {
		overlay(merged, map[string]any{"": present})
	}
	config.Set(merged[""], to...)
}
