package kubeletaccess

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
)

func TestOnlyANodesOwnCertificateIsApproved(t *testing.T) {
	apiServer, _, err := cert.GenerateSelfSignedCertKey("cp1", []net.IP{net.ParseIP("192.0.2.11"), net.ParseIP("192.0.2.100")}, []string{"kubernetes"})
	_, key, errKey := ed25519.GenerateKey(nil)
	if err != nil || errKey != nil {
		t.Fatal(err, errKey)
	}
	c := claims{owners: map[string][]string{}, planes: []string{"cp1"}, peers: []string{"192.0.2.13"}, apiServer: apiServer, inner: []netip.Prefix{netip.MustParsePrefix("10.96.0.0/12")}}
	for name, addresses := range map[string]string{
		"cp1": "192.0.2.11", "w1": "192.0.2.21 2001:db8::21", "w2": "192.0.2.22", "kubernetes": "192.0.2.24", "liar": "192.0.2.23 192.0.2.22 192.0.2.100 192.0.2.13 10.96.0.10 127.0.0.1",
	} {
		node := corev1.Node{}
		node.Name = name
		for address := range strings.FieldsSeq(addresses) {
			node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Address: address})
		}
		c.add(node)
	}
	for _, tt := range []struct{ user, subject, names, usage, want string }{
		{"w1", "w1", "w1 192.0.2.21 2001:db8::21", "server auth", "<nil>"},
		{"cp1", "cp1", "cp1 192.0.2.11", "server auth", "<nil>"},
		{"gone", "gone", "gone", "server auth", "not from a Node"},
		{"w1", "w2", "w1", "server auth", "asks for more"},
		{"w1", "w1", "w1", "client auth", "asks for more"},
		{"w1", "w1", "w1 w2", "server auth", "another name"},
		{"w1", "w1", "w1 192.0.2.99", "server auth", "not the address of w1"},
		{"liar", "liar", "192.0.2.22", "server auth", "not the address of liar alone"},
		{"liar", "liar", "10.96.0.10", "server auth", "not the address of liar alone"},
		{"liar", "liar", "127.0.0.1", "server auth", "not the address of liar alone"},
		{"liar", "liar", "192.0.2.100", "server auth", "also an API server's"},
		{"liar", "liar", "192.0.2.13", "server auth", "also an API server's"},
		{"kubernetes", "kubernetes", "kubernetes", "server auth", "also an API server's"},
	} {
		asked := &x509.CertificateRequest{Subject: pkix.Name{CommonName: "system:node:" + tt.subject, Organization: []string{"system:nodes"}}}
		for name := range strings.FieldsSeq(tt.names) {
			if ip := net.ParseIP(name); ip != nil {
				asked.IPAddresses = append(asked.IPAddresses, ip)
			} else {
				asked.DNSNames = append(asked.DNSNames, name)
			}
		}
		der, err := x509.CreateCertificateRequest(rand.Reader, asked, key)
		if err != nil {
			t.Fatal(err)
		}
		got := c.check(request{Spec: certificatesv1.CertificateSigningRequestSpec{
			Username: "system:node:" + tt.user, Groups: []string{"system:nodes"}, Usages: []certificatesv1.KeyUsage{certificatesv1.KeyUsage(tt.usage)},
			Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}),
		}})
		if !strings.Contains(fmt.Sprint(got), tt.want) {
			t.Errorf("%+v: got %v", tt, got)
		}
	}
}
