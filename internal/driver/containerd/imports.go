package containerd

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine"
)

// userConfig is the file at path and its imports as one config of version 2 or later. There need be no file.
// We merge them ourselves, because containerd before 2.1 lets an import replace a plugin's whole section.
func userConfig(disk machine.Disk, path string) (domain.Document, error) {
	var files []domain.Document
	if _, missing := disk.Stat(path); !errors.Is(missing, fs.ErrNotExist) {
		var err error
		if files, err = read(disk, path, map[string]bool{}); err != nil {
			return nil, err
		}
	}
	version := commonVersion(files)
	config := domain.Document{}
	for _, file := range files {
		convert(file, version)
		if cni := table(file, "plugins", runtimePlugin, "cni"); cni.Text("bin_dir") != "" || len(cni.Texts("bin_dirs")) > 0 {
			// containerd refuses the two keys together, so a later file's replaces either.
			config.Delete("plugins", runtimePlugin, "cni", "bin_dir")
			config.Delete("plugins", runtimePlugin, "cni", "bin_dirs")
		}
		overlay(config, file)
	}
	config["version"] = version
	return config, nil
}

// read returns the file at path, followed by those that it imports.
func read(disk machine.Disk, path string, seen map[string]bool) ([]domain.Document, error) {
	seen[path] = true
	data, err := disk.ReadFile(path)
	if err != nil {
		return nil, err
	}
	config := map[string]any{}
	if err := toml.Unmarshal(data, &config); err != nil {
		if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := bad.Position()
			return nil, fmt.Errorf("%s:%d: %w", path, line, err)
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	files, patterns := []domain.Document{config}, domain.Document(config).Texts("imports")
	delete(config, "imports")
	for _, pattern := range patterns {
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(filepath.Dir(path), pattern)
		}
		if _, err := filepath.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("%s: imports: %w", path, err)
		}
		for _, match := range disk.Glob(pattern) {
			if seen[match] {
				continue
			}
			imported, err := read(disk, match, seen)
			if err != nil {
				return nil, err
			}
			files = append(files, imported...)
		}
	}
	return files, nil
}

// overlay lays top over base, table by table. The lists of plugins add up, as in containerd.
func overlay(base, top map[string]any) {
	for key, value := range top {
		below, belowIsTable := base[key].(map[string]any)
		earlier, _ := base[key].([]any)
		above, isTable := value.(map[string]any)
		later, isList := value.([]any)
		switch {
		case isTable && belowIsTable:
			overlay(below, above)
		case isList && slices.Contains(pluginLists, key):
			base[key] = slices.Concat(earlier, later)
		default:
			base[key] = value
		}
	}
}

// table is the table at path, or nil.
func table(config domain.Document, path ...string) domain.Document {
	found, _ := config.Get(path...).(map[string]any)
	return found
}
