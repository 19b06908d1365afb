package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/internal/base/pki"
)

func TestGivenCA(t *testing.T) {
	ca, err := pki.NewCA(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	client, err := pki.Client(ca, "someone")
	if err != nil {
		t.Fatal(err)
	}
	load := func(role string, certificate, key []byte, more string) Result {
		return loadSections(role, "192.0.2.1", fmt.Sprintf("security: {ca: {certificate: %q, key: %q}%s}", certificate, key, more))
	}
	otherHash := "caHash: sha256:" + strings.Repeat("0", 64)
	for want, got := range map[string]Result{
		"can make itself administrator": load("worker", ca.Cert, ca.Key, ""),
		"not the certificate's":         load("init", ca.Cert, client.Key, ""),
		"not a CA's":                    load("init", client.Cert, client.Key, ""),
		"holds a private key":           load("init", slices.Concat(ca.Cert, ca.Key), ca.Key, ""),
		"not a PEM certificate":         load("init", []byte("/etc/ca.crt"), ca.Key, ""),
		"not an unencrypted":            load("init", ca.Cert, ca.Key[:200], ""),
		"key: missing or empty":         load("init", ca.Cert, nil, ""),
		"not the hash of security.ca":   load("init", ca.Cert, ca.Key, ", "+otherHash),
	} {
		if text := fmt.Sprint(got.Problems); len(got.Problems) != 1 || !strings.Contains(text, want) || strings.Contains(text, string(ca.Key[40:70])) {
			t.Errorf("want %q, got %s", want, text)
		}
	}

	founder := load("init", ca.Cert, ca.Key, "")
	if founder.Cluster == nil || !slices.Equal(founder.Cluster.Security.CAHashes, pki.Pins(ca.Cert)) {
		t.Fatalf("the CA is not pinned: %v", founder.Problems)
	}
	for pin, problems := range map[string]int{otherHash: 1, "caHash: " + pki.Pins(ca.Cert)[0]: 0, "": 0} {
		if got := CheckCluster([]Result{founder, loadSections("worker", "192.0.2.1", "security: {"+pin+"}")}); len(got) != problems {
			t.Errorf("a worker with %q: %v", pin, got)
		}
	}
}
