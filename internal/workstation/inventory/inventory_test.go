package inventory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func summary(c Cluster) string {
	var lines []string
	for _, m := range c.Machines {
		line := fmt.Sprint(m.Name, " ", m.Role, " ", m.Host)
		if len(m.Addresses) > 0 {
			line += fmt.Sprint(" ", m.Addresses)
		}
		if m.Schedulable {
			line += " schedulable"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

const oneControlPlane = "[kube_control_plane]\ncp\n"

func TestMachines(t *testing.T) {
	const usual = "a controlplane 192.0.2.1 [192.0.2.1] schedulable; b worker b"
	for text, want := range map[string]string{
		"[kube_node]\nb\na\n[kube_control_plane]\na ansible_host=203.0.113.1 ip=192.0.2.1":                                                                       usual,
		"\ufeff; old\r\nA:22 IP='192.0.2.1' # ip=1\r\n[kube-master] # x\r\nA\r\n[kube-node]\r\nA\r\nb":                                                           usual,
		"[kube_control_plane]\na ansible_host=192.0.2.1 ip=\"{{ ansible_host }}\"\n[kube_node:children]\nall2\n[all2]\na\nb":                                     usual,
		"all:\n  hosts: {a: {ip: 192.0.2.1}, b: }\n  children:\n    kube-master: {hosts: {a: }}\n    kube_node:\n      children: {kube-master: , x: {hosts: b}}": usual,
		`{"kube_control_plane": {"hosts": {"a": {"ip": "192.0.2.1"}}}, "kube_node": {"hosts": {"a": {}, "b": null}}}`:                                            usual,
		"machines:\n- {name: A, role: Control-Plane, address: 192.0.2.1, schedulable: yes}\n- {Name: b, role: worker}":                                           usual,

		"[kube_control_plane]\nn[08:12:2].x":                      "n08.x controlplane n08.x; n10.x controlplane n10.x; n12.x controlplane n12.x",
		"[kube_control_plane]\n[a:b]-[:0]:2222":                   "a-0 controlplane a-0; b-0 controlplane b-0",
		"[kube_control_plane]\n192.0.2.[1:1]":                     "node-192-0-2-1 controlplane 192.0.2.1",
		"[kube_control_plane]\n[2001:db8::1]:22":                  "node-2001-db8--1 controlplane 2001:db8::1",
		"[kube_control_plane]\na ip=192.0.2.1 ip6=2001:db8::1":    "a controlplane 192.0.2.1 [192.0.2.1 2001:db8::1]",
		"[kube_control_plane]\na ansible_ssh_host=A.example.com":  "a controlplane a.example.com",
		"workers: {hosts: {b: }}\nkube_control_plane: {hosts: a}": "a controlplane a",

		// A child's variables win over its parent's, whatever their names and order.
		oneControlPlane + "[kube_control_plane:vars]\nansible_host = 'child' # x\n[z:children]\nkube_control_plane\n[z:vars]\nansible_host=parent\n[all:vars]\nansible_host=top": "cp controlplane child",
	} {
		if cluster, found := Read("hosts", []byte(text)); len(found.Problems) > 0 || summary(cluster) != want {
			t.Errorf("%q:\n got %s %v\nwant %s", text, summary(cluster), found.Problems, want)
		}
	}
}

func TestProblemsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                                     "hosts: there is no control plane",
		"$ANSIBLE_VAULT;1.1;AES256":                            "hosts:1: the file is encrypted",
		oneControlPlane + "[kube node]":                        "hosts:3: the section's heading",
		oneControlPlane + "[a:child]":                          "hosts:3: a: there is no such kind",
		oneControlPlane + "[a:children]\nb":                    "hosts:4: b: no section defines",
		oneControlPlane + "[a:children]\na":                    "hosts:3: a: the group, or one above it",
		oneControlPlane + "[all:vars]\nhunter2":                "hosts:4: all:vars: this is not a variable",
		oneControlPlane + "a pass = hunter2":                   "hosts:3: a: what follows the host",
		oneControlPlane + "pass=hunter2":                       "hosts:3: the line has a variable but no host",
		oneControlPlane + "a pass='hunter2":                    "hosts:3: a quote is not closed",
		oneControlPlane + "a[3:1]":                             "hosts:3: a…: the host range ends before",
		oneControlPlane + "a[1-3]":                             "hosts:3: a…: the host range cannot be read",
		oneControlPlane + "a[01:100]":                          "differ in length",
		oneControlPlane + "a[1:999]b[1:999]":                   "more than 5000 hosts",
		oneControlPlane + "../a":                               "hosts:3: ../a: this cannot be a machine's name",
		oneControlPlane + "CP":                                 "hosts:3: cp: it has the same name as cp on line 2",
		oneControlPlane + "a[1:2] ip=192.0.2.1":                "hosts:3: a2: it has the same address as a1",
		oneControlPlane + "a ip=192.0.2.1/24":                  "hosts:3: ip: this is not an address",
		oneControlPlane + "a ip=eth0":                          "hosts:3: ip: this is not an IP address",
		oneControlPlane + "a ansible_host=127.0.0.1":           "hosts:3: ansible_host: this is not an address",
		oneControlPlane + "a kube_pods_subnet='{{ hunter2 }}'": "hosts:3: kube_pods_subnet: the value is a template",

		"kube_node:\n  a:":                          "hosts:2: kube_node.a: a group of an inventory has no such key",
		"kube_node:\n  hosts: [a]":                  "hosts:2: kube_node.hosts: wrong type",
		"kube_node:\nkube_node:":                    "hosts:2: kube_node: the key is repeated",
		"all:\n---\nall:":                           "hosts:3: a second YAML document",
		"machnes: []":                               "hosts:1: machnes: unknown key; did you mean machines?",
		"machines:\n- {name: a}":                    "hosts:2: role: missing",
		"machines: []\ninventory: a":                "hosts:2: inventory: the file lists machines",
		"inventory: no-such-file":                   "hosts:1: inventory: open no-such-file",
		"machines: []\nconfig: {a: !vault hunter2}": "hosts:2: config.a: the value starts with a YAML tag",
		"machines:\n- {name: a, role: init}\n- {name: b, role: init}": "hosts:3: b: a second init machine",
	} {
		_, found := Read("hosts", []byte(text))
		if got := fmt.Sprint(found.Problems); len(found.Problems) != 1 || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestClusterFileWithAnInventory(t *testing.T) {
	dir := t.TempDir()
	const hosts = `[kube_control_plane]
cp access_ip=203.0.113.1 node_taints="['a=b:NoSchedule']" node_labels="{'site': 'quay', 'node-role.kubernetes.io/edge': ''}"
[calico_rr]
rr
[all:vars]
ansible_user=root
cluster_name=quay.local
loadbalancer_apiserver={"address": "192.0.2.100", "port": 8443}
apiserver_loadbalancer_domain_name=api.example.com
`
	if os.WriteFile(filepath.Join(dir, "hosts"), []byte(hosts), 0o600) != nil {
		t.Fatal("cannot write the inventory")
	}
	cluster, found := Read(filepath.Join(dir, "cluster.yaml"), []byte("inventory: hosts"))
	if len(found.Problems) > 0 || cluster.Endpoint.String() != "api.example.com:8443" {
		t.Fatal(cluster.Endpoint, found.Problems)
	}
	const want = `clusterConfiguration: networking: dnsDomain: "quay.local" node: labels: site: "quay" ` +
		`taints: - key: "a" value: "b" effect: "NoSchedule" hosts: api.example.com: "192.0.2.100"`
	if got, _ := cluster.Machines[0].Variables.Encode(); strings.Join(strings.Fields(string(got)), " ") != want {
		t.Errorf("the variables came to\n%s", got)
	}
	named := []string{"node-role.kubernetes.io/edge is left out", "hosts:3: calico_rr", "no cloud-config is made for rr", "hosts:2: access_ip"}
	for i, want := range named {
		if len(found.Warnings) != len(named) || !strings.Contains(found.Warnings[i].String(), want) {
			t.Fatalf("want %q in %v", want, found.Warnings)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(oneControlPlane + "a[1:3]:22 ip='x' \\\n[b:children]\nall\n[b:vars]\nnode_taints=['a']")
	f.Add("all: {hosts: {a: {ip: 192.0.2.1}}, children: {kube-master: {hosts: a}}}")
	f.Add("machines: [{name: a, role: init, config: 'a: b'}]")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(text), "inventory") {
			return // That key names a file of this machine.
		}
		cluster, found := Read("hosts", []byte(text))
		for _, m := range cluster.Machines {
			if len(found.Problems) == 0 && (!filepath.IsLocal(m.Name) || filepath.Base(m.Name) != m.Name) {
				t.Errorf("%q is accepted as a name", m.Name)
			}
		}
	})
}
