package generate

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/edit"
	"kairos-kubeadm/internal/workstation/inventory"
	"kairos-kubeadm/internal/workstation/vault"
	"kairos-kubeadm/utils/atomicfile"
)

// Change is what a run did to a file.
type Change string

// The changes.
const (
	Created   Change = "created"
	Updated   Change = "updated"
	Unchanged Change = "unchanged"
)

func (g *generator) header() string { return edit.Generated + g.secrets.caHash() + "\n" }

// hasMade also knows a cloud-config from before a rotation that someone else has run.
func (s Secrets) hasMade(text []byte) bool {
	return slices.ContainsFunc(append([]string{s.caHash()}, s.FormerCAHashes...), func(hash string) bool { return bytes.HasPrefix(text, []byte(edit.Generated+hash+"\n")) })
}

func (g *generator) write() error {
	existing := maps.Clone(g.earlier)
	secretsPath, err := filepath.Abs(g.SecretsPath)
	if err != nil {
		return err
	}
	for _, file := range g.Files {
		if path, _ := filepath.Abs(file.Path); path == secretsPath {
			return fmt.Errorf("the cloud-config of %s would replace the secrets; choose another --dir or --secrets", file.Name)
		}
	}
	if err := g.checkTargets(existing); err != nil {
		return err
	}
	// The secrets first, so that no cloud-config ever exists without them.
	if g.NewlyEncrypted = !g.NewSecrets && !g.secrets.File.IsFor(g.cluster.Recipients); !g.Check {
		if err := g.writeSecrets(); err != nil {
			return err
		}
		// Links or letter case may have hidden that they are one of the targets.
		if err := g.checkTargets(existing); err != nil {
			return err
		}
	}
	for i := range g.Files {
		file, before := &g.Files[i], existing[g.Files[i].Path]
		if file.compare(before); !g.Check {
			if err := file.write(); err != nil {
				return err
			}
		} else if file.Change == Updated {
			file.Differences = edit.Differences(before, file.Text)
		}
		delete(existing, g.Files[i].Path)
	}
	for _, path := range slices.Sorted(maps.Keys(existing)) {
		g.Warn(yamltree.Position{File: path}, "", "its machine is no longer listed", "delete the file; it still lets a machine join")
	}
	return nil
}

func (g *generator) writeSecrets() (err error) {
	var found inventory.Findings
	if g.Prepare != nil {
		found, err = g.Prepare()
	} else if len(g.cluster.Recipients) > 0 {
		found, err = PrepareRepository(g.Options, g.cluster.Recipients)
	}
	if g.Warnings = append(g.Warnings, found.Warnings...); err != nil {
		return err
	}
	if g.NewSecrets {
		err = g.secrets.create()
	} else {
		g.secrets.File, err = protect(g.secrets.File, g.cluster.Recipients, g.Identity, &g.Findings)
		g.SecretsFile, g.NewlyEncrypted = g.secrets.File.Path, g.NewlyEncrypted && g.secrets.File.Encrypted
	}
	if err != nil || g.cluster.Fleet == "" {
		return err
	}
	return g.secrets.record()
}

func (g *generator) checkTargets(own map[string][]byte) error {
	for _, file := range g.Files {
		if _, err := os.Lstat(file.Path); err == nil && own[file.Path] == nil {
			return fmt.Errorf("%s was not made by generate, and is left as it is; move it away, or choose another --dir", file.Path)
		}
	}
	return nil
}

// readEarlier reads the cloud-configs that earlier runs left in the directory.
func (g *generator) readEarlier() error {
	entries, err := os.ReadDir(g.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	g.earlier = map[string][]byte{}
	for _, entry := range entries {
		path := filepath.Join(g.Dir, entry.Name())
		if !entry.Type().IsRegular() || filepath.Ext(path) != ".yaml" {
			continue
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		switch text := vault.AsWritten(data); {
		case g.secrets.hasMade(text):
			g.earlier[path] = data
		case !bytes.HasPrefix(text, []byte(edit.Generated)):
		case g.NewSecrets:
			return fmt.Errorf("%s was made from secrets that are not at %s, and new ones would not fit its cluster; "+
				"name that file with --secrets, or choose an empty --dir for a new cluster", path, g.SecretsPath)
		default:
			return fmt.Errorf("%s belongs to another cluster than %s; give each cluster its own --dir and --secrets", path, g.SecretsPath)
		}
	}
	return nil
}

func (f *File) compare(before []byte) {
	switch {
	case before == nil:
		f.Change = Created
	case bytes.Equal(before, f.Text):
		f.Change = Unchanged
	default:
		f.Change = Updated
	}
}

func (f *File) write() error {
	if f.Change == Unchanged {
		return os.Chmod(f.Path, 0o600)
	}
	return atomicfile.Write(f.Path, f.Text, 0o600)
}
