package depot

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/client-go/util/cert"

	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/pki"
)

// statusContext goes before what is signed. The key also signs TLS handshakes, whose first 32 bytes the client chooses, so this is longer.
const statusContext = "kairos-kubeadm: the status of a site, signed by its API server's key, format 1\n"

// StatusName is where a site's status lies.
func StatusName(site string) string { return "status/" + site + ".json" }

// signedStatus has the certificates as DER.
type signedStatus struct {
	Status      json.RawMessage `json:"status"`
	Signature   []byte          `json:"signature"`
	Certificate []byte          `json:"certificate"`
	CA          []byte          `json:"ca"`
}

type status[T any] struct {
	Fleet  string `json:"fleet"`
	Site   string `json:"site"`
	Report T      `json:"report"`
}

// SignStatus makes the content of a site's status. Of the bundle cas, it takes the one that has issued the API server's certificate.
func SignStatus[T any](apiServer pki.Pair, cas []byte, fleet, site string, report T) ([]byte, error) {
	own, err := tls.X509KeyPair(apiServer.Cert, apiServer.Key)
	if err != nil {
		return nil, fmt.Errorf("the API server's certificate and key cannot sign it (%w)", err)
	}
	issuers, _ := cert.ParseCertsPEM(cas)
	i := slices.IndexFunc(issuers, func(ca *x509.Certificate) bool { return own.Leaf.CheckSignatureFrom(ca) == nil })
	signer, signs := own.PrivateKey.(crypto.Signer)
	if i < 0 || !signs {
		return nil, errors.New("the API server's certificate is not from a CA in ca.crt")
	}
	signed := signedStatus{Certificate: own.Leaf.Raw, CA: issuers[i].Raw}
	if signed.Status, err = json.Marshal(status[T]{fleet, site, report}); err != nil {
		return nil, err
	}
	digest := sha256.Sum256(signed.message())
	if signed.Signature, err = signer.Sign(rand.Reader, digest[:], crypto.SHA256); err != nil {
		return nil, err
	}
	return json.Marshal(signed)
}

func (s signedStatus) message() []byte { return append([]byte(statusContext), s.Status...) }

// ReadStatus verifies the content of a site's status, by the hashes of its CA.
// No certificate's dates count: that they have passed is news which must get through, and the report has its own time.
func ReadStatus[T any](content []byte, caHashes []string, fleet, site string) (report T, err error) {
	var signed signedStatus
	if len(content) > largestObject {
		return report, fmt.Errorf("%s is larger than %d KiB, which no site writes; find out who else can write it", StatusName(site), largestObject>>10)
	} else if json.Unmarshal(content, &signed) != nil || signed.Status == nil {
		return report, fmt.Errorf("%s is not a site's status; find out who else can write it", StatusName(site))
	} else if err := signed.verify(caHashes); err != nil {
		return report, fmt.Errorf("%s %w", StatusName(site), err)
	}
	var s status[T]
	if json.Unmarshal(signed.Status, &s) != nil {
		return report, fmt.Errorf("%s has a form that this release cannot read; use the site's release here", StatusName(site))
	} else if s.Fleet != fleet || s.Site != site {
		return report, fmt.Errorf("%s is that of the site %.63q in the fleet %.63q; give each site secrets of its own", StatusName(site), s.Site, s.Fleet)
	}
	return s.Report, nil
}

func (s signedStatus) verify(caHashes []string) error {
	ca, errCA := x509.ParseCertificate(s.CA)
	leaf, errLeaf := x509.ParseCertificate(s.Certificate)
	if errCA != nil || errLeaf != nil {
		return errors.New("is not signed; find out who else can write it")
	} else if !slices.Contains(caHashes, pki.Pin(ca)) {
		return errors.New("is not from this site's CA; after `rotate`, run `generate` again, and otherwise find out who else can write it")
	}
	// A worker can get certificates of that CA too, but only in a node's name.
	if leaf.CheckSignatureFrom(ca) != nil || leaf.Subject.CommonName != string(part.APIServer) || !slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageServerAuth) {
		return errors.New("is not signed by one of the site's control planes; find out who else can write it")
	}
	algorithm := x509.SHA256WithRSA
	if leaf.PublicKeyAlgorithm == x509.ECDSA {
		algorithm = x509.ECDSAWithSHA256
	}
	if leaf.CheckSignature(algorithm, s.message(), s.Signature) != nil {
		return errors.New("has been changed since the site signed it; find out who else can write it")
	}
	return nil
}

// PutStatus stores what SignStatus has made.
func (d *Depot) PutStatus(ctx context.Context, signed []byte) error {
	return d.write(ctx, StatusName(d.settings.Site), signed)
}

// Status gives what is to go through ReadStatus, or nil if the site has put none.
func (d *Depot) Status(ctx context.Context, site string) ([]byte, error) {
	return d.read(ctx, StatusName(site))
}
