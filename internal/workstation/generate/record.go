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
	"kairos-kubeadm/internal/config"
	"kairos-kubeadm/internal/workstation/vault"
	"kairos-kubeadm/utils/atomicfile"
)

const recordHeader = "# This site's CA, from `kairos-kubeadm generate`. It is no secret: commit it.\n"

func recordPath(secretsPath string) string {
	return filepath.Join(filepath.Dir(secretsPath), "ca-hashes")
}

// RecordedCAs reads the public file beside a site's secrets. There are none before its first run, and two while `rotate` goes from one to the other.
func RecordedCAs(secretsPath string) (hashes []string, err error) {
	path := recordPath(secretsPath)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	damaged := fmt.Errorf("%s is not a list of CA hashes; restore it from version control", path)
	for line := range strings.Lines(string(vault.AsWritten(data))) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		hash, ok := config.ParseCAHash(line)
		if hashes = append(hashes, hash); !ok {
			return nil, damaged
		}
	}
	if len(hashes) == 0 {
		return nil, damaged
	}
	return hashes, nil
}

// presentCAs leave out the former ones, whose keys a thief may have.
func (s Secrets) presentCAs() []string {
	return domain.Distinct(append([]string{s.caHash()}, pki.Pins(s.ExpectedCAs)...))
}

func (s Secrets) knows(hash string) bool {
	return slices.Contains(s.presentCAs(), hash) || slices.Contains(s.FormerCAHashes, hash)
}

func (s Secrets) record() error {
	path, text := recordPath(s.File.Path), []byte(recordHeader+strings.Join(s.presentCAs(), "\n")+"\n")
	if before, _ := os.ReadFile(path); bytes.Equal(vault.AsWritten(before), text) {
		return nil
	}
	return atomicfile.Write(path, text, 0o644)
}

// checkRecord is checkPin for a site of a fleet.
func (g *generator) checkRecord() error {
	if g.cluster.Fleet == "" {
		return nil
	}
	recorded, err := RecordedCAs(g.SecretsPath)
	switch path := recordPath(g.SecretsPath); {
	case err != nil:
		return err
	case g.NewSecrets && len(recorded) > 0:
		return fmt.Errorf("%s shows that this site has its CA already, but there is no %s; restore that file, or delete the site's directory to make a new cluster", path, g.SecretsPath)
	case slices.ContainsFunc(recorded, func(hash string) bool { return !g.secrets.knows(hash) }):
		return fmt.Errorf("%s has another CA than %s; if someone has run `rotate`, get the secrets file from them", g.SecretsPath, path)
	case g.Claim != nil:
		return g.Claim(g.secrets.caHash())
	}
	return nil
}
