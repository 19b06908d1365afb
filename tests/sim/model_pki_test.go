package sim

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"math/big"
	"net"
	"slices"
	"strings"
	"time"

	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"kairos-kubeadm/internal/base/memo"
	"kairos-kubeadm/internal/base/paths"
)

const validity = 365 * 24 * time.Hour

// leafKeys are shared by all certificates, since making keys would take most of a run. A renewal takes the other one.
var leafKeys = [2]keyPair{newKey("one"), newKey("other")}

type keyPair struct {
	key ed25519.PrivateKey
	pem []byte
}

func newKey(seed string) keyPair {
	sum := sha256.Sum256([]byte(seed))
	key := ed25519.NewKeyFromSeed(sum[:])
	return keyPair{key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})}
}

// certificateIn is the first in a PEM file, or nil.
var certificateIn = parsed(func(content []byte) (*x509.Certificate, error) {
	block, _ := pem.Decode(content)
	if block == nil {
		return nil, errors.New("there is no PEM")
	}
	return x509.ParseCertificate(block.Bytes)
})

// namesIn are the subjects of all the certificates in a PEM file.
var namesIn = parsed(func(content []byte) (names []string, _ error) {
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			names = append(names, certificate.Subject.CommonName)
		}
	}
	return names, nil
})

var publicKeyOf = parsed(func(content []byte) (ed25519.PublicKey, error) {
	block, _ := pem.Decode(content)
	if block == nil {
		return nil, errors.New("there is no PEM")
	}
	key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return nil, err
	}
	return key.(ed25519.PrivateKey).Public().(ed25519.PublicKey), nil
})

// authority is a CA. Each has a name of its own, from which its key follows.
type authority struct{ *x509.Certificate }

func (a authority) name() string {
	if a.Certificate == nil {
		return ""
	}
	return a.Subject.CommonName
}

var keyOf = memo.Of(func(name []byte) (keyPair, error) { return newKey(string(name)), nil })

func newAuthority(name string) (certificate, key []byte) {
	pair := must(keyOf([]byte(name)))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, SerialNumber: big.NewInt(1), NotBefore: time.Now(), NotAfter: time.Now().Add(10 * validity),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	return authority{template}.sign(template, pair), pair.pem
}

func (a authority) sign(template *x509.Certificate, subject keyPair) []byte {
	der := must(x509.CreateCertificate(nil, template, a.Certificate, subject.key.Public(), must(keyOf([]byte(a.name()))).key))
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func (a authority) issue(subject pkix.Name, key keyPair, hosts ...string) []byte {
	template := &x509.Certificate{Subject: subject, SerialNumber: big.NewInt(2), NotBefore: time.Now(), NotAfter: time.Now().Add(validity)}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		}
	}
	return a.sign(template, key)
}

func valid(certificate *x509.Certificate) bool {
	return certificate != nil && time.Now().Before(certificate.NotAfter) && !time.Now().Add(time.Second).Before(certificate.NotBefore)
}

// names reports whether one of the host's certificates is good for an address. One that is being replaced counts as the one that was loaded.
func (h *host) names(leaf, ip string) bool {
	certificate := certificateIn(h.disk.Content(inPKI(leaf + ".crt")))
	return certificate == nil || slices.ContainsFunc(certificate.IPAddresses, net.ParseIP(ip).Equal)
}

// admits reports whether a server that trusts a would take the certificate now.
func (a authority) admits(certificate *x509.Certificate) bool {
	return valid(certificate) && certificate.Issuer.CommonName == a.name()
}

// authority is the CA whose certificate is in the host's PKI under name.
func (h *host) authority(name string) authority {
	return authority{certificateIn(h.disk.Content(paths.PKI + "/" + name + ".crt"))}
}

// leaf is the certificate of a pair in the host's PKI, or nil if the pair cannot be used.
func (h *host) leaf(name string) *x509.Certificate {
	certificate, key := certificateIn(h.disk.Content(paths.PKI+"/"+name+".crt")), h.disk.Content(paths.PKI+"/"+name+".key")
	if certificate != nil && bytes.Equal(certificate.PublicKey.(ed25519.PublicKey), publicKeyOf(key)) {
		return certificate
	}
	return nil
}

// kubeconfig is what the model's programs take from one.
type kubeconfig struct {
	server, token string
	ca            []byte
	// certificate is nil if that is in the kubelet's own file.
	certificate *x509.Certificate
}

var kubeconfigIn = parsed(func(content []byte) (*kubeconfig, error) {
	var file clientcmdv1.Config
	err := json.Unmarshal(content, &file)
	if err != nil {
		err = yaml.Unmarshal(content, &file)
	}
	if err != nil || len(file.Clusters) == 0 || len(file.AuthInfos) == 0 {
		return nil, errors.New("it is no kubeconfig")
	}
	cluster, user := file.Clusters[0].Cluster, file.AuthInfos[0].AuthInfo
	return &kubeconfig{strings.TrimPrefix(cluster.Server, "https://"), user.Token, cluster.CertificateAuthorityData, certificateIn(user.ClientCertificateData)}, nil
})

func kubeconfigOf(server string, ca []byte, user clientcmdv1.AuthInfo) []byte {
	return must(json.Marshal(clientcmdv1.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: "own",
		Clusters:  []clientcmdv1.NamedCluster{{Name: "own", Cluster: clientcmdv1.Cluster{Server: "https://" + server, CertificateAuthorityData: ca}}},
		AuthInfos: []clientcmdv1.NamedAuthInfo{{Name: "own", AuthInfo: user}},
		Contexts:  []clientcmdv1.NamedContext{{Name: "own", Context: clientcmdv1.Context{Cluster: "own", AuthInfo: "own"}}},
	}))
}

// rotatingUser has the kubelet's own certificate.
var rotatingUser = clientcmdv1.AuthInfo{ClientCertificate: paths.KubeletClientCert, ClientKey: paths.KubeletClientCert}

// isIn reports whether roots have a valid certificate of this CA.
func (a authority) isIn(roots *x509.CertPool) bool {
	same := x509.NewCertPool()
	if same.AddCert(a.Certificate); same.Equal(roots) {
		return valid(a.Certificate)
	}
	_, err := certificateIn(a.issue(pkix.Name{CommonName: "any"}, leafKeys[0])).Verify(x509.VerifyOptions{Roots: roots})
	return err == nil
}
