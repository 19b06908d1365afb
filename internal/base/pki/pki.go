// Package pki reads kubeadm's certificates and makes short-lived ones for our own use.
package pki

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"kairos-kubeadm/internal/base/memo"
)

// clientLifetime outlasts any one action.
const clientLifetime = 6 * time.Hour

// Pair is a certificate and its key, as PEM.
type Pair struct{ Cert, Key []byte }

// Client issues a client certificate from ca. It stays in memory.
func Client(ca Pair, user string, groups ...string) (Pair, error) {
	return ClientUntil(ca, time.Now().Add(clientLifetime), user, groups...)
}

// ClientUntil is Client for a certificate that expires at a given time.
func ClientUntil(ca Pair, until time.Time, user string, groups ...string) (Pair, error) {
	signer, err := tls.X509KeyPair(ca.Cert, ca.Key)
	if err != nil {
		return Pair{}, fmt.Errorf("load the CA: %w", err)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: user, Organization: groups},
		// From the CA's start, in case this clock is ahead of the servers'.
		NotBefore:   signer.Leaf.NotBefore,
		NotAfter:    until,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return Pair{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return Pair{pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der}), keyPEM}, err
}

// ErrWrongKey says that uploaded certificates were encrypted with another key.
var ErrWrongKey = errors.New("the uploaded certificates were encrypted with another certificate key")

// Decrypt opens the files of the kubeadm-certs Secret: AES-GCM, each behind its nonce.
// kubeadm uploads an empty file for one that it lacks, such as the key of an external CA.
func Decrypt(files map[string][]byte, hexKey string) (map[string][]byte, error) {
	key, err := hex.DecodeString(hexKey)
	if err != nil {
		return nil, errors.New("the certificate key is not hexadecimal")
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	opened := map[string][]byte{}
	for name, sealed := range files {
		if len(sealed) == 0 {
			continue
		}
		if opened[name], err = gcm.Open(nil, nil, sealed, nil); err != nil {
			return nil, ErrWrongKey
		}
	}
	return opened, nil
}

// VerifyChain is nil if the first of the certificates that a machine has shown is valid under one of the CAs, whatever its names and its use.
func VerifyChain(shown []*x509.Certificate, ca []byte) error {
	roots, between := x509.NewCertPool(), x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	for _, certificate := range shown[1:] {
		between.AddCert(certificate)
	}
	if _, err := shown[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: between, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}); err != nil {
		return fmt.Errorf("its certificate is not a valid one of this cluster (%w)", err)
	}
	return nil
}

// Pins are the "sha256:…" hashes by which kubeadm knows the CAs in a PEM bundle.
func Pins(bundle []byte) []string {
	certificates, _ := parseBundle(bundle)
	pins := make([]string, len(certificates))
	for i, certificate := range certificates {
		pins[i] = Pin(certificate)
	}
	return pins
}

// Pin is that of one CA.
func Pin(ca *x509.Certificate) string {
	sum := sha256.Sum256(ca.RawSubjectPublicKeyInfo)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// HasPin reports whether a CA in a PEM bundle has any of the pins.
func HasPin(bundle []byte, pins []string) bool {
	return slices.ContainsFunc(Pins(bundle), func(pin string) bool { return slices.Contains(pins, pin) })
}

// Subject is that of the first certificate in a PEM bundle, or empty.
func Subject(bundle []byte) pkix.Name {
	certificates, err := parseBundle(bundle)
	if err != nil {
		return pkix.Name{}
	}
	return certificates[0].Subject
}

// Validity is when the first certificate in a PEM bundle is valid, or zero times.
func Validity(bundle []byte) (from, until time.Time) {
	certificates, err := parseBundle(bundle)
	if err != nil {
		return from, until
	}
	return certificates[0].NotBefore, certificates[0].NotAfter
}

var parseBundle = memo.Of(cert.ParseCertsPEM)
