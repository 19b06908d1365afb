package pki

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

func TestClientCertificateIsTrustedAndShortLived(t *testing.T) {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "kubernetes", NotBefore: time.Now().Add(-48 * time.Hour)}, key)
	if err != nil {
		t.Fatal(err)
	}
	caPEM, _ := cert.EncodeCertificates(ca)
	keyPEM, _ := keyutil.MarshalPrivateKeyToPEM(key)
	pair, err := Client(Pair{caPEM, keyPEM}, "joiner", "admins")
	loaded, loadErr := tls.X509KeyPair(pair.Cert, pair.Key)
	if err = errors.Join(err, loadErr); err != nil {
		t.Fatal(err)
	}
	if Subject(pair.Cert).CommonName != "joiner" || !slices.Equal(loaded.Leaf.Subject.Organization, []string{"admins"}) {
		t.Errorf("issued to %s", loaded.Leaf.Subject)
	}
	roots := x509.NewCertPool()
	roots.AddCert(ca)
	for serverClock, valid := range map[time.Duration]bool{-24 * time.Hour: true, time.Hour: true, 24 * time.Hour: false} {
		options := x509.VerifyOptions{Roots: roots, CurrentTime: time.Now().Add(serverClock), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
		if _, err := loaded.Leaf.Verify(options); (err == nil) != valid {
			t.Errorf("at %s: got %v", serverClock, err)
		}
	}
}

func TestDecrypt(t *testing.T) {
	key, nonce := []byte(strings.Repeat("k", 32)), []byte("twelve bytes")
	block, _ := aes.NewCipher(key)
	gcm, _ := cipher.NewGCM(block)
	files := map[string][]byte{"ca.crt": gcm.Seal(slices.Clone(nonce), nonce, []byte("the CA"), nil), "ca.key": {}}

	if got, err := Decrypt(files, hex.EncodeToString(key)); err != nil || !reflect.DeepEqual(got, map[string][]byte{"ca.crt": []byte("the CA")}) {
		t.Errorf("got %q (%v)", got, err)
	}
	if _, err := Decrypt(files, strings.Repeat("00", 32)); !errors.Is(err, ErrWrongKey) {
		t.Errorf("with another key: got %v", err)
	}
	if _, err := Decrypt(map[string][]byte{"ca.crt": {1}}, hex.EncodeToString(key)); err == nil {
		t.Error("a file shorter than its nonce was opened")
	}
}
