package generate

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"filippo.io/age"

	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config"
	"kairos-kubeadm/internal/config/edit"
	"kairos-kubeadm/internal/workstation/inventory"
	"kairos-kubeadm/internal/workstation/vault"
	"kairos-kubeadm/utils/atomicfile"
)

const (
	spareHeader = "#cloud-config\n# Made by `kairos-kubeadm generate --spare`, which overwrites any edit. It holds secrets.\n"
	// spareCredential is the name of the spares' private key among the fleet's credentials.
	spareCredential = "spare-key"
)

func spareDir(fleetFile string) string { return filepath.Join(filepath.Dir(fleetFile), "spare") }

// SpareKeyPath is that of the spares' public key. It is committed, so it also tells a checkout without the credentials that there is a key.
func SpareKeyPath(fleetFile string) string { return filepath.Join(spareDir(fleetFile), "key.pub") }

// Spare makes the cloud-config for the install medium of a fleet's spare machines, and at first their key.
// keys are those that sign the fleet's files.
func Spare(fleet inventory.Fleet, keys []string, o Options) (Result, error) {
	o.Dir = spareDir(o.Source)
	s := &spareGenerator{fleet: fleet, keys: keys, generator: newGenerator(inventory.Cluster{
		Fleet: fleet.Name, Base: inventory.Layer{Shared: inventory.Settings{CloudConfig: fleet.Shared.CloudConfig}},
	}, o)}
	err := s.run(s.findKey, s.fillCredentials, s.composeSpare, s.writeSpare)
	return s.Result, err
}

type spareGenerator struct {
	*generator
	fleet inventory.Fleet
	keys  []string
	key   *age.X25519Identity
}

func (s *spareGenerator) findKey() error {
	if len(s.keys) == 0 {
		return fmt.Errorf("%s has no update.keys under its shared config, so a spare would trust no stick; add the key that `kairos-kubeadm update keygen` prints", s.Source)
	}
	stored, err := s.Credentials()
	if err != nil {
		return err
	}
	record := SpareKeyPath(s.Source)
	recorded, err := os.ReadFile(record)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	public := string(bytes.TrimSpace(vault.AsWritten(recorded)))
	s.SecretsFile, s.NewSecrets = vault.Find(vault.CredentialsBeside(s.Source)), stored[spareCredential] == ""
	if s.NewSecrets {
		s.key, err = age.GenerateX25519Identity()
	} else if s.key, err = age.ParseX25519Identity(stored[spareCredential]); err != nil {
		return fmt.Errorf("%s in %s is not an age private key; restore that file from your backup", spareCredential, s.SecretsFile)
	}
	if err == nil && public != "" && public != s.key.Recipient().String() {
		return fmt.Errorf("%s lacks the private key of %s; restore it from your backup, or delete %[2]s and install every spare anew", s.SecretsFile, record)
	}
	return err
}

func (s *spareGenerator) composeSpare() error {
	var keys []*yamltree.Node
	for _, key := range s.keys {
		keys = append(keys, yamltree.Text(key))
	}
	inner, err := under(yamltree.Map(text("fleet", s.fleet.Name), yamltree.Field("keys", list(keys)), text("spareKey", s.key.String())), "update").Encode()
	if err != nil {
		return err
	}
	// The shared cloudConfig has what the installer needs, such as users.
	body, err := yamltree.Merge(s.cluster.Base.Shared.CloudConfig, yamltree.Map(text("hostname", "spare")), under(yamltree.Map(text("config", string(inner))), "cluster")).Encode()
	if err != nil {
		return err
	}
	file := File{Path: filepath.Join(s.Dir, "cloud-config.yaml"), Text: append([]byte(spareHeader), body...)}
	if config.Load(file.Path, file.Text, config.Options{}).Spare == nil {
		return fmt.Errorf("the shared cloudConfig makes no valid cloud-config; `kairos-kubeadm validate %s` says why", s.Source)
	}
	s.Files = []File{file}
	return nil
}

func (s *spareGenerator) writeSpare() error {
	file := &s.Files[0]
	before, err := os.ReadFile(file.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if err == nil && !bytes.HasPrefix(vault.AsWritten(before), []byte(spareHeader)) {
		return fmt.Errorf("%s was not made by generate, and is left as it is; move it away", file.Path)
	}
	if file.compare(before); s.Check {
		if file.Change == Updated {
			file.Differences = edit.Differences(before, file.Text)
		}
		return nil
	}
	found, err := PrepareRepository(s.Options, s.fleet.Recipients)
	if s.Warnings = append(s.Warnings, found.Warnings...); err != nil {
		return err
	}
	// The private key first, so that nothing is ever encrypted to one that is lost.
	if s.NewSecrets {
		if err := s.storeKey(); err != nil {
			return err
		}
	}
	// One whose line end git has changed stays as it is.
	public := s.key.Recipient().String()
	if recorded, _ := os.ReadFile(SpareKeyPath(s.Source)); string(bytes.TrimSpace(vault.AsWritten(recorded))) != public {
		if err := atomicfile.Write(SpareKeyPath(s.Source), []byte(public+"\n"), 0o644); err != nil {
			return err
		}
	}
	return file.write()
}

func (s *spareGenerator) storeKey() error {
	file, err := vault.Read(vault.CredentialsBeside(s.Source), s.Identity)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = vault.New(file.Path, nil, s.fleet.Recipients), nil
	}
	if err == nil {
		file, err = file.WithCredential(spareCredential, s.key.String())
	}
	if s.SecretsFile = file.Path; err != nil {
		return err
	}
	return file.Store(s.Identity)
}
