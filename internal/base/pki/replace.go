package pki

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// Joined has each PEM block of the bundles once, in their order.
func Joined(bundles ...[]byte) []byte {
	var blocks [][]byte
	for _, bundle := range bundles {
		for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
			if text := pem.EncodeToMemory(block); !slices.ContainsFunc(blocks, func(other []byte) bool { return bytes.Equal(other, text) }) {
				blocks = append(blocks, text)
			}
		}
	}
	return slices.Concat(blocks...)
}

// CutFirst parts a bundle's first PEM block from the rest.
func CutFirst(bundle []byte) (first, rest []byte) {
	block, rest := pem.Decode(bundle)
	if block == nil {
		return nil, nil
	}
	return pem.EncodeToMemory(block), rest
}

// Rekeyed is the first certificate in content, with its names and its dates, for a new key of the same kind and from another CA.
func Rekeyed(ca Pair, content []byte) (Pair, error) {
	certificates, err := cert.ParseCertsPEM(content)
	if err != nil {
		return Pair{}, err
	}
	var key crypto.Signer
	switch former := certificates[0].PublicKey.(type) {
	case *rsa.PublicKey:
		key, err = rsa.GenerateKey(rand.Reader, former.N.BitLen())
	case *ecdsa.PublicKey:
		key, err = ecdsa.GenerateKey(former.Curve, rand.Reader)
	default:
		_, key, err = ed25519.GenerateKey(rand.Reader)
	}
	if err != nil {
		return Pair{}, err
	}
	certificates[0].SubjectKeyId = nil
	certificate, err := signAnew(ca, certificates[0], key.Public())
	der, errKey := x509.MarshalPKCS8PrivateKey(key)
	return Pair{certificate, pem.EncodeToMemory(&pem.Block{Type: keyutil.PrivateKeyBlockType, Bytes: der})}, errors.Join(err, errKey)
}

// Bridge is a CA's certificate as another has signed it. A server that shows it is trusted by clients that know only that other.
// It gives nothing to whoever has the other's key.
func Bridge(from Pair, to []byte) ([]byte, error) {
	certificates, err := cert.ParseCertsPEM(to)
	if err != nil {
		return nil, err
	}
	return signAnew(from, certificates[0], certificates[0].PublicKey)
}

func signAnew(ca Pair, template *x509.Certificate, key crypto.PublicKey) ([]byte, error) {
	signer, err := tls.X509KeyPair(ca.Cert, ca.Key)
	if err != nil {
		return nil, fmt.Errorf("load the CA: %w", err)
	}
	template.SerialNumber, template.SignatureAlgorithm, template.AuthorityKeyId = nil, x509.UnknownSignatureAlgorithm, nil
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key, signer.PrivateKey)
	return pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der}), err
}

// NewSigningKey makes one for service-account tokens, as kubeadm would.
func NewSigningKey() ([]byte, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	return keyutil.MarshalPrivateKeyToPEM(key)
}

// PublicKey is that of a private one, as PEM, and the ID by which a service-account token names it.
func PublicKey(private []byte) (public []byte, id string, err error) {
	key, _ := keyutil.ParsePrivateKeyPEM(private)
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, "", errors.New("it is no private key")
	}
	der, err := x509.MarshalPKIXPublicKey(signer.Public())
	sum := sha256.Sum256(der)
	return pem.EncodeToMemory(&pem.Block{Type: keyutil.PublicKeyBlockType, Bytes: der}), base64.RawURLEncoding.EncodeToString(sum[:]), err
}
