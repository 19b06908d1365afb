package edit_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"kairos-kubeadm/internal/config"
	"kairos-kubeadm/internal/config/edit"
)

const (
	founder = edit.Generated + "sha256:old\nhostname: cp1\ncluster:\n  role: init\n  cluster_token: the-former-token-of-the-cluster\n  control_plane_host: 192.0.2.1\n"
	pinned  = "{bootstrap: quorum, peers: [192.0.2.11, 192.0.2.12, 192.0.2.13], node: {ranges: [192.0.2.11/32], hosts: {cp1: 192.0.2.11, cp2: 192.0.2.12}}}"
)

var (
	successor    = edit.Successor{Name: "cp1", NeverFound: true, Ranges: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}
	founderFiles = map[string]string{
		"sections as text":      founder + "  config: |\n    " + pinned + "\n",
		"sections as a mapping": founder + "  config: " + pinned + "\n",
		"saved on Windows":      "\ufeff" + strings.ReplaceAll(founder+"  config: "+pinned+"\n", "\n", "\r\n"),
	}
)

func TestASuccessorFoundsNothingAndIsNotTiedToTheFormerAddress(t *testing.T) {
	for name, text := range founderFiles {
		next, err := edit.ForSuccessor([]byte(text), successor)
		got := config.Load("cp1.yaml", next, config.Options{})
		if err != nil || got.Cluster == nil {
			t.Fatal(name, err, got.Problems)
		}
		if node := fmt.Sprint(got.Cluster.Node.Ranges, got.Cluster.Node.Hosts); !got.Cluster.NeverFound || node != "[192.0.2.0/24] map[cp2:[192.0.2.12]]" || !strings.HasPrefix(string(next), "#cloud-config") {
			t.Errorf("%s: got %s from\n%s", name, node, next)
		}
		if same, err := edit.ForSuccessor([]byte(text), edit.Successor{Name: "cp1"}); err != nil || string(same) != text {
			t.Errorf("%s: with nothing to change, got %v and\n%s", name, err, same)
		}
	}
}

func FuzzForSuccessor(f *testing.F) {
	f.Add(founder)
	for _, text := range founderFiles {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		next, err := edit.ForSuccessor([]byte(text), successor)
		if err != nil {
			return
		}
		before, after := config.Load("", []byte(text), config.Options{}).Cluster, config.Load("", next, config.Options{}).Cluster
		if before != nil && after != nil && (after.Token != before.Token || after.Role != before.Role || after.Endpoint != before.Endpoint) {
			t.Errorf("the successor is of another cluster:\n%s", next)
		}
	})
}
