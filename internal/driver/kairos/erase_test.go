package kairos

import "testing"

func TestOnlyTheClusterBlockIsErased(t *testing.T) {
	const head, users = "#cloud-config\n", "users: [a] # ours\n"
	for name, tt := range map[string]struct{ text, want string }{
		"between other keys":      {head + "hostname: a\ncluster:\n  cluster_token: secret\n\n#  cluster_token: former\n  config: |\n    a: b\n" + users, head + "hostname: a\n" + users},
		"saved on Windows":        {"#cloud-config\r\ncluster:\r\n  cluster_token: secret\r\n\r\nusers: [a]\r\n", "#cloud-config\r\nusers: [a]\r\n"},
		"quoted, with no newline": {head + users + `"cluster": {cluster_token: secret}`, head + users},
		"with a mistake":          {head + "cluster:\n  cluster_token: \"secret\n" + users, head + users},
		"in flow style":           {head + "{cluster: {cluster_token: secret}, hostname: a}\n", head + "hostname: a\n"},
		"closed in column one":    {head + "cluster: {\ncluster_token: secret\n}\nhostname: a\n", head + "hostname: a\n"},
		"with an anchor":          {head + "cluster:\n  cluster_token: secret\n  role: &r worker\nhostname: *r\n", head + "hostname: worker\n"},
		"another's key":           {head + "k3s:\n  cluster: a\nclusters: b\n", head + "k3s:\n  cluster: a\nclusters: b\n"},
		"no YAML":                 {"\x00\x01 grub", "\x00\x01 grub"},
	} {
		if got := string(withoutCluster([]byte(tt.text))); got != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
}
