package nodefiles

import (
	"bytes"
	"crypto/x509"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"kairos-kubeadm/internal/base/pki"
)

// ErrOtherCA says that the node has a CA already, and not the one to be placed.
var ErrOtherCA = errors.New("another CA is in place")

func (f Files) caPaths() (certificate, key string) {
	return filepath.Join(f.Layout.CertificatesDir, "ca.crt"), filepath.Join(f.Layout.CertificatesDir, "ca.key")
}

// CAHashes are those of the cluster's CA, or none if it cannot be read.
func (f Files) CAHashes() []string {
	certificate, _ := f.caPaths()
	bundle := f.Disk.Content(certificate)
	return pki.Pins(bundle)
}

// CA reads the cluster's CA with its key.
func (f Files) CA() (pki.Pair, error) { return f.Signer("ca") }

// Signer reads one of kubeadm's CAs with its key, by its name in the directory.
func (f Files) Signer(name string) (ca pki.Pair, err error) {
	if ca.Cert, err = f.Disk.ReadFile(f.InPKI(name + ".crt")); err == nil {
		ca.Key, err = f.Disk.ReadFile(f.InPKI(name + ".key"))
	}
	return ca, err
}

// InPKI is the path of a certificate or a key.
func (f Files) InPKI(name string) string { return filepath.Join(f.Layout.CertificatesDir, name) }

// SigningCA is the path of the certificate that goes with ca.key. It is there only while ca.crt has two, during a rotation.
func (f Files) SigningCA() string { return f.InPKI("ca-signing.crt") }

// Reissue has a CA sign the certificate at path anew, if there is one and change changes it. The key stays, so no power cut can part the two.
func (f Files) Reissue(path, signer string, change func(*x509.Certificate) bool) error {
	return f.Disk.Edit(path, func(content []byte) ([]byte, error) {
		ca, err := f.Signer(signer)
		if err != nil {
			return nil, err
		}
		return pki.Reissue(ca, content, change)
	})
}

// CheckRoomForCA fails with ErrOtherCA if the node has a part of another CA.
func (f Files) CheckRoomForCA(ca pki.Pair) error {
	certificatePath, keyPath := f.caPaths()
	certificate, errCertificate := f.Disk.ReadFile(certificatePath)
	key, errKey := f.Disk.ReadFile(keyPath)
	for _, err := range []error{errCertificate, errKey} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if errCertificate == nil && !slices.Equal(pki.Pins(certificate), pki.Pins(ca.Cert)) || errKey == nil && pki.CheckCA(pki.Pair{Cert: ca.Cert, Key: key}) != nil {
		return ErrOtherCA
	}
	return nil
}

// PlaceCA writes what the node lacks of ca. It replaces no file.
func (f Files) PlaceCA(ca pki.Pair) error {
	if err := f.CheckRoomForCA(ca); err != nil {
		return err
	}
	certificatePath, keyPath := f.caPaths()
	// The certificate first: a key alone would count as damage from a power cut.
	if _, err := f.Disk.Stat(certificatePath); errors.Is(err, fs.ErrNotExist) {
		if err := f.Disk.Write(certificatePath, asFile(ca.Cert), 0o644); err != nil {
			return err
		}
	}
	if _, err := f.Disk.Stat(keyPath); errors.Is(err, fs.ErrNotExist) {
		return f.Disk.Write(keyPath, asFile(ca.Key), 0o600)
	}
	return nil
}

func asFile(pem []byte) []byte { return slices.Concat(bytes.TrimSpace(pem), []byte("\n")) }
