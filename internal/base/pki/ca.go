package pki

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// NewCA makes a cluster's CA with the name, key size and ten years that kubeadm would give it.
func NewCA(now time.Time) (Pair, error) { return NewCANamed("kubernetes", now) }

// NewCANamed is NewCA with another name, by which clients tell it from its predecessor.
func NewCANamed(name string, now time.Time) (Pair, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return Pair{}, err
	}
	return selfSigned(name, now, key, x509.KeyUsageKeyEncipherment)
}

// NewEllipticCA is NewCA with an ECDSA P-256 key, which is made in a thousandth of the time.
func NewEllipticCA(now time.Time) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	return selfSigned("kubernetes", now, key, 0)
}

func selfSigned(name string, now time.Time, key crypto.Signer, usage x509.KeyUsage) (Pair, error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             now.Add(-backdating),
		NotAfter:              now.AddDate(10, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature | usage,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return Pair{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return Pair{pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der}), keyPEM}, err
}

// CheckCA says why kubeadm could not sign with the pair. The error repeats none of it.
func CheckCA(ca Pair) error {
	certificates, err := cert.ParseCertsPEM(ca.Cert)
	switch {
	case bytes.Contains(ca.Cert, []byte("PRIVATE KEY")):
		return errors.New("the certificate, which every node is shown, holds a private key")
	case err != nil:
		return errors.New("the certificate is not a PEM certificate")
	case !certificates[0].IsCA:
		return errors.New("the certificate is not a CA's")
	}
	switch key, _ := keyutil.ParsePrivateKeyPEM(ca.Key); key.(type) {
	case *rsa.PrivateKey, *ecdsa.PrivateKey:
	default:
		return errors.New("the key is not an unencrypted RSA or ECDSA key in PEM")
	}
	if _, err := tls.X509KeyPair(ca.Cert, ca.Key); err != nil {
		return errors.New("the key is not the certificate's")
	}
	return nil
}

// Issued reports whether the first certificate of ca has signed the first of bundle, expired or not.
func Issued(ca, bundle []byte) bool {
	issuers, errCA := cert.ParseCertsPEM(ca)
	certificates, err := cert.ParseCertsPEM(bundle)
	return errCA == nil && err == nil && certificates[0].CheckSignatureFrom(issuers[0]) == nil
}
