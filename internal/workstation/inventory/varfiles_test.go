package inventory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const varsInventory = `[kube_control_plane]
cp1 ip=192.0.2.11
[site:children]
kube_control_plane
[kube_control_plane:vars]
kube_pods_subnet=inventory
`

func readWithFiles(t *testing.T, inventory string, files map[string]string) (Cluster, Findings) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
			t.Fatal("cannot write " + name)
		}
	}
	return Read(filepath.Join(dir, "hosts"), []byte(inventory))
}

// Each file wins over all before it.
func TestVariableFilesInAnsiblesOrder(t *testing.T) {
	files := map[string]string{
		"group_vars/all.yml":            "kube_pods_subnet: hidden-by-the-directory",
		"group_vars/all/README.md":      "kube_pods_subnet: no-variables",
		"group_vars/all/z.yml~":         "kube_pods_subnet: a-backup",
		"group_vars/all/.z.yml":         "kube_pods_subnet: hidden",
		"group_vars/kube_node/vars.yml": "kube_pods_subnet: of-another-group",
	}
	for _, name := range []string{
		"inventory", "group_vars/all/a.yml", "group_vars/all/b/c.json", "group_vars/all/d", "group_vars/k8s_cluster/k8s-cluster.yml", "group_vars/site.yaml",
		"group_vars/kube_control_plane", "host_vars/cp1.yml",
	} {
		files[name] = fmt.Sprintf("\ufeff---\r\n{\"kube_pods_subnet\": first, \r\n\"kube_pods_subnet\": %q}\r\n", name)
		cluster, findings := readWithFiles(t, varsInventory, files)
		if len(findings.Problems) > 0 {
			t.Fatal(findings.Problems)
		}
		if got := cluster.Machines[0].Variables.Get("clusterConfiguration").Get("networking").Get("podSubnet").Text; got != name {
			t.Errorf("with %s, the value is that of %s", name, got)
		}
	}
}

func TestOlderGroupNamesGetTheNewerFiles(t *testing.T) {
	const inventory = "[kube-master]\ncp1 ip=192.0.2.11\n[kube-node]\ncp1\n[k8s-cluster:children]\nkube-master\nkube-node\n"
	for _, group := range []string{"k8s_cluster", "k8s-cluster", "kube_control_plane", "kube_node"} {
		cluster, findings := readWithFiles(t, inventory, map[string]string{"group_vars/" + group + ".yml": "kube_pods_subnet: 10.3.0.0/16"})
		if len(findings.Problems) > 0 || cluster.Machines[0].Variables.Get("clusterConfiguration").Get("networking").Get("podSubnet") == nil {
			t.Errorf("the file of %s is not read: %v", group, findings)
		}
	}
}

func TestFindingsInVariableFiles(t *testing.T) {
	for content, want := range map[string]string{
		"a_flag: 1\nkube_version: 2\nsecret: !vault |\n  x\n": "all.yml:1: these variables are not honoured: a_flag, kube_version, secret;",
		"a: 1\nkube_pod_subnet: 10.1.0.0/16\n":                "all.yml:2: kube_pod_subnet: the variable is not honoured; did you mean kube_pods_subnet?",
		"ipv6_stack: true\n":                                  "no IPv6 ranges",
		"$ANSIBLE_VAULT;1.1;AES256\n00\n":                     "all.yml:1: the file is encrypted",
		"a: 1\nkube_pods_subnet: '{{ base }}.0.0/16'\n":       "all.yml:2: kube_pods_subnet: the value is a template",
		"a: 1\n b: 2\n":                                       "all.yml:2",
	} {
		if _, findings := readWithFiles(t, varsInventory, map[string]string{"group_vars/all.yml": content}); !strings.Contains(fmt.Sprint(findings), want) {
			t.Errorf("%q: got %v", content, findings)
		}
	}
}
