package generate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/edit"
	"kairos-kubeadm/internal/workstation/vault"
	"kairos-kubeadm/utils/atomicfile"
)

// Rotated puts new secrets into a cluster's secrets file, and into the cloud-configs that were made of it in dir. It can be run again.
func Rotated(secretsPath, dir string, identity *vault.Identity, fresh domain.FileSecrets) error {
	secrets, err := ReadSecrets(secretsPath, identity)
	if err != nil {
		return err
	}
	hashes := domain.Distinct(append(secrets.FormerCAHashes, secrets.caHash()))
	pairs := []yamltree.Pair{text("clusterToken", string(fresh.Token)), text("controlPlaneSecret", string(fresh.ControlPlaneSecret))}
	if ca := fresh.CA; ca != nil && fresh.CAHash != secrets.caHash() {
		pairs = append(pairs, yamltree.Field("ca", yamltree.Map(text("certificate", ca.Certificate), text("key", string(ca.Key)))), text("formerCAHashes", strings.Join(hashes, " ")))
	}
	if err := secrets.update(identity, fresh.CA != nil, pairs...); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.Type().IsRegular() && filepath.Ext(entry.Name()) == ".yaml" {
			err = errors.Join(err, rewrite(filepath.Join(dir, entry.Name()), func(data []byte) ([]byte, error) {
				if !secrets.hasMade(data) {
					return nil, nil
				}
				return edit.WithSecrets(data, fresh)
			}))
		}
	}
	return err
}

const expectedKey = "expectedCAs"

// Expect notes the certificate of a CA that machines are about to switch to.
func Expect(secretsPath string, identity *vault.Identity, ca []byte) error {
	secrets, err := ReadSecrets(secretsPath, identity)
	if err != nil {
		return err
	}
	return secrets.update(identity, false, text(expectedKey, string(pki.Joined(secrets.ExpectedCAs, ca))))
}

// update keeps whatever else a secrets file holds, and has a site's public record follow. switched says that no further CA is expected.
func (s Secrets) update(identity *vault.Identity, switched bool, pairs ...yamltree.Pair) error {
	documents, _ := yamltree.Parse(s.File.Path, s.File.Text) // It has been read before.
	if switched {
		documents[0] = filtered(documents[0], []string{expectedKey}, false)
	}
	body, err := yamltree.Merge(documents[0], yamltree.Map(pairs...)).Encode()
	if s.File.Text = append([]byte(secretsHeader), body...); err == nil {
		err = s.File.Write(identity)
	}
	if recorded, _ := RecordedCAs(s.File.Path); err != nil || !slices.ContainsFunc(recorded, s.knows) {
		return err
	}
	if s, err = ReadSecrets(s.File.Path, identity); err != nil {
		return err
	}
	return s.record()
}

// rewrite leaves the file alone if change returns nil. A link to it stays.
func rewrite(path string, change func([]byte) ([]byte, error)) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(target)
	if err != nil {
		return err
	}
	if data, err = change(vault.AsWritten(data)); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	} else if data == nil {
		return nil
	}
	return atomicfile.Write(target, data, 0o600)
}
