package concern

import "testing"

func TestIndispensable(t *testing.T) {
	self, well, down := Peer{Self: true, Healthy: true}, Peer{Healthy: true}, Peer{}
	for _, tt := range []struct {
		name           string
		peers          []Peer
		external, want bool
	}{
		{"alone", []Peer{self}, false, true},
		{"one of two voters", []Peer{self, well}, false, true},
		{"one of three voters", []Peer{self, well, well}, false, false},
		{"a voter that is down may come back", []Peer{self, well, down}, false, false},
		{"a node that joins", []Peer{well}, false, false},
		{"alone on external etcd", []Peer{self}, true, true},
		{"one of two on external etcd", []Peer{self, well}, true, false},
	} {
		if got := Indispensable(tt.peers, tt.external); got != tt.want {
			t.Errorf("%s: got %t", tt.name, got)
		}
	}
}
