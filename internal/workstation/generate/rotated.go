package generate

import (
	"bytes"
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
	"kairos-kubeadm/utils/atomicfile"
)

// Rotated puts new secrets into a cluster's secrets file, and into the cloud-configs that were made of it in dir. It can be run again.
func Rotated(secretsPath, dir string, fresh domain.FileSecrets) error {
	secrets, err := ReadSecrets(secretsPath)
	if err != nil {
		return err
	}
	hashes := domain.Distinct(append(secrets.FormerCAHashes, secrets.caHash()))
	pairs := []yamltree.Pair{text("clusterToken", string(fresh.Token)), text("controlPlaneSecret", string(fresh.ControlPlaneSecret))}
	if ca := fresh.CA; ca != nil && fresh.CAHash != secrets.caHash() {
		pairs = append(pairs, yamltree.Field("ca", yamltree.Map(text("certificate", ca.Certificate), text("key", string(ca.Key)))), text("formerCAHashes", strings.Join(hashes, " ")))
	}
	if err := update(secretsPath, fresh.CA != nil, pairs...); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.Type().IsRegular() && filepath.Ext(entry.Name()) == ".yaml" {
			err = errors.Join(err, rewrite(filepath.Join(dir, entry.Name()), func(data []byte) ([]byte, error) {
				if !slices.ContainsFunc(hashes, func(hash string) bool { return bytes.HasPrefix(data, []byte(edit.Generated+hash+"\n")) }) {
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
func Expect(secretsPath string, ca []byte) error {
	secrets, err := ReadSecrets(secretsPath)
	if err != nil {
		return err
	}
	return update(secretsPath, false, text(expectedKey, string(pki.Joined(secrets.ExpectedCAs, ca))))
}

// update keeps whatever else a secrets file holds. switched says that no further CA is expected.
func update(secretsPath string, switched bool, pairs ...yamltree.Pair) error {
	return rewrite(secretsPath, func(data []byte) ([]byte, error) {
		documents, _ := yamltree.Parse(secretsPath, data)
		if len(documents) == 0 {
			return nil, errors.New("it has just been changed")
		} else if switched {
			documents[0] = filtered(documents[0], []string{expectedKey}, false)
		}
		body, err := yamltree.Merge(documents[0], yamltree.Map(pairs...)).Encode()
		return append([]byte(secretsHeader), body...), err
	})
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
	if data, err = change(asWritten(data)); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	} else if data == nil {
		return nil
	}
	return atomicfile.Write(target, data, 0o600)
}
