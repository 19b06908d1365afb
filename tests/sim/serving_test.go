package sim

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"

	certificatesv1 "k8s.io/api/certificates/v1"

	"kairos-kubeadm/tests/fakeapi"
)

const servingPath = "/apis/certificates.k8s.io/v1/certificatesigningrequests/serving"

// The last machine's kubelet asks for a serving certificate.
var servingRequest = scenario{name: "serving-request", noWipes: true, start: func(w *world) {
	h := w.hosts[len(w.hosts)-1]
	user := "system:node:" + h.name
	asked := &x509.CertificateRequest{
		Subject: pkix.Name{CommonName: user, Organization: []string{"system:nodes"}}, DNSNames: []string{h.name}, IPAddresses: []net.IP{net.ParseIP(h.ip)},
	}
	der := must(x509.CreateCertificateRequest(nil, asked, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
	request := certificatesv1.CertificateSigningRequest{Spec: certificatesv1.CertificateSigningRequestSpec{
		Username: user, Groups: []string{"system:nodes"}, SignerName: certificatesv1.KubeletServingSignerName,
		Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}),
	}}
	request.Name = "serving"
	fakeapi.Put(w.current().api, servingPath, request)
}, reached: func(h *host) bool { return bytes.Contains(h.world.current().api.Raw(servingPath), []byte("Approved")) }}
