package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/render"
)

// FuzzLoad holds that any input gives findings of one line each, or a context
// that can be stored and rendered.
func FuzzLoad(f *testing.F) {
	cases, err := filepath.Glob("../../tests/cli/testdata/cases/*.yaml")
	if err != nil || len(cases) == 0 {
		f.Fatalf("no cases: %v", err)
	}
	for i, file := range cases {
		data, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data, uint8(i))
	}
	f.Add([]byte(withFiles), uint8(5))
	f.Add([]byte(`#cloud-config
cluster: {role: init, cluster_token: a-token-that-all-the-nodes-share, control_plane_host: 192.0.2.1, config: {network: {cni: flannel}, storage: {local: {path: /opt/a}},
  loadBalancer: {addresses: [192.0.2.8/29]}, addons: {charts: {a: {chart: "oci://a.example/b:1", values: {a: [b, {c: "d"}]}}, b: {chart: /b.tgz, values: "a: b"}}}}}`), uint8(5))
	f.Fuzz(func(t *testing.T, data []byte, minor uint8) {
		o := Options{Version: domain.Version{Major: 1, Minor: 29 + int(minor%10)}}
		result := Load("node.yaml", data, o)
		findings := append(CheckCluster([]Result{result, result}), LoadMerged(data, nil, o).Problems...)
		for _, p := range append(append(findings, result.Problems...), result.Warnings...) {
			if p.File == "" || p.Message == "" || p.Fix == "" || strings.ContainsAny(p.String(), "\r\n") || strings.Contains(p.Fix, "as a bug") {
				t.Errorf("bad finding %q", p)
			}
		}
		if result.Cluster == nil {
			return
		}
		if len(result.Problems) > 0 {
			t.Errorf("a context beside %v", result.Problems)
		}
		stored, err := json.Marshal(result.Cluster)
		var restored domain.ClusterContext
		if err != nil || json.Unmarshal(stored, &restored) != nil || !reflect.DeepEqual(restored.Kubeadm, result.Cluster.Kubeadm) {
			t.Errorf("the context does not survive JSON: %s, %v", stored, err)
		}
		for _, c := range []domain.ClusterContext{restored, render.AsControlPlane(restored)} {
			documents, err := render.Node(c, o.Version)
			if err == nil {
				_, err = documents.YAML()
			}
			if err != nil {
				t.Errorf("accepted, but does not render: %v", err)
			}
		}
	})
}

// withFiles leads into the readers of the files that a cloud-config writes.
const withFiles = `#cloud-config
cluster:
  role: init
  cluster_token: a-token-for-tests
  control_plane_host: 192.0.2.11
  config:
    initConfiguration: {patches: {directory: /p}}
    clusterConfiguration:
      apiServer: {extraArgs: {authentication-config: /etc/kubernetes/pki/a, runtime-config: batch/v1=true}}
write_files:
  - {path: /etc/kubernetes/pki/a, content: "anonymous: {enabled: true, conditions: [{path: /livez}]}"}
  - {path: /p/etcd.yaml, content: "spec: {containers: [{name: etcd, command: [--a=b], env: [{name: ETCD_NAME, value: a}], volumeMounts: [{mountPath: /a}]}]}"}
  - {path: /p/kubeletconfiguration+json.yaml, content: "[{op: add, path: /evictionHard/memory.available, value: 1Gi}]"}
  - {path: /p/kube-apiserver+json.yaml, content: "[{op: add, path: /spec/containers/0/command/-, value: --secure-port=1}]"}
`
