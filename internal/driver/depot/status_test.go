package depot

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/keyutil"

	"kairos-kubeadm/internal/base/pki"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// apiServer has a certificate that has long expired.
func apiServer(ca pki.Pair, key crypto.Signer, usage x509.ExtKeyUsage) pki.Pair {
	issuer := must(tls.X509KeyPair(ca.Cert, ca.Key))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "kube-apiserver"}, ExtKeyUsage: []x509.ExtKeyUsage{usage}, NotAfter: time.Unix(1, 0)}
	der := must(x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey))
	return pki.Pair{Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), Key: must(keyutil.MarshalPrivateKeyToPEM(key))}
}

func ellipticKey() crypto.Signer { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func TestStatusWithEachOfKubeadmsKeys(t *testing.T) {
	former, ca := must(pki.NewEllipticCA(time.Now())), must(pki.NewEllipticCA(time.Now()))
	// As in the middle of a rotation.
	bundle := slices.Concat(former.Cert, ca.Cert)
	for _, key := range []crypto.Signer{must(rsa.GenerateKey(rand.Reader, 2048)), ellipticKey(), must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))} {
		content := must(SignStatus(apiServer(ca, key, x509.ExtKeyUsageServerAuth), bundle, "shops", "one", "<well> & good"))
		if got, err := ReadStatus[string](content, pki.Pins(bundle), "shops", "one"); err != nil || got != "<well> & good" {
			t.Errorf("%T: got %q, %v", key, got, err)
		}
		if _, err := ReadStatus[string](content, pki.Pins(former.Cert), "shops", "one"); err == nil {
			t.Errorf("%T: it counts under the former CA", key)
		}
		if _, err := ReadStatus[string](content, pki.Pins(bundle), "ships", "one"); err == nil {
			t.Errorf("%T: it counts in another fleet", key)
		}
	}
	if _, err := SignStatus(apiServer(ca, ellipticKey(), x509.ExtKeyUsageServerAuth), former.Cert, "shops", "one", ""); err == nil {
		t.Error("it was signed without its CA")
	}
}

func TestAUsersCertificateSignsNoStatus(t *testing.T) {
	ca := must(pki.NewEllipticCA(time.Now()))
	content := must(SignStatus(apiServer(ca, ellipticKey(), x509.ExtKeyUsageClientAuth), ca.Cert, "shops", "one", "well"))
	if _, err := ReadStatus[string](content, pki.Pins(ca.Cert), "shops", "one"); err == nil || !strings.Contains(err.Error(), "control planes") {
		t.Errorf("got %v", err)
	}
}

func FuzzReadStatus(f *testing.F) {
	// The fuzzer's workers are other processes, which must trust the same CA.
	const siteKey = "the key of the site's CA, always"
	key := must(ecdsa.ParseRawPrivateKey(elliptic.P256(), []byte(siteKey)))
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	ours := pki.Pair{Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), Key: must(keyutil.MarshalPrivateKeyToPEM(key))}
	for report, ca := range map[string]pki.Pair{"signed": ours, "forged": must(pki.NewEllipticCA(time.Now()))} {
		content := must(SignStatus(apiServer(ca, ellipticKey(), x509.ExtKeyUsageServerAuth), ca.Cert, "shops", "one", report))
		if _, err := ReadStatus[string](content, pki.Pins(ours.Cert), "shops", "one"); (err == nil) != (report == "signed") {
			f.Fatalf("%s: %v", report, err)
		}
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if got, err := ReadStatus[string](content, pki.Pins(ours.Cert), "shops", "one"); err == nil && got != "signed" {
			t.Errorf("%q was never signed", got)
		}
	})
}
