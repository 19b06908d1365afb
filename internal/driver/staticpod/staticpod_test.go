package staticpod

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/machine/linux"
)

func podWith(t *testing.T, container string) Pod {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(Path(dir, part.APIServer), []byte("spec: {containers: [{"+container+"}]}"), 0o600); err != nil {
		t.Fatal(err)
	}
	pod, err := Read(linux.Disk, dir, part.APIServer)
	if err != nil {
		t.Fatal(err)
	}
	return pod
}

func TestVersionIsTheImagesTag(t *testing.T) {
	for image, want := range map[string]string{
		"mirror:5000/kube-apiserver:v1.34.3": "v1.34.3",
		"kube-apiserver:v1.34.3@sha256:0a":   "v1.34.3",
		"kube-apiserver:v1.34.3_fips.1":      "v1.34.3+fips.1",
		"mirror:5000/kube-apiserver":         "v0.0.0",
	} {
		if got := podWith(t, fmt.Sprintf("image: %q", image)).Version(); got.String() != want {
			t.Errorf("%s: got %s, want %s", image, got, want)
		}
	}
}

func TestCheckPrefersReadinessAndKnowsNamedPorts(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/livez" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	host, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	probe := func(kind, path, port string) string {
		return fmt.Sprintf("%sProbe: {httpGet: {scheme: HTTPS, host: %q, path: %s, port: %s}}", kind, host, path, port)
	}
	for container, healthy := range map[string]bool{
		probe("liveness", "/livez", port): true,
		probe("liveness", "/livez", "probe") + ", ports: [{name: probe, containerPort: " + port + "}]": true,
		probe("liveness", "/livez", port) + ", " + probe("readiness", "/readyz", port):                 false,
	} {
		if err := podWith(t, container).Check(t.Context(), linux.Network{}); (err == nil) != healthy {
			t.Errorf("%s: got %v", container, err)
		}
	}
}

func TestWhereEtcdKeepsItsLog(t *testing.T) {
	const volumes = `volumeMounts: [{name: data, mountPath: /var/lib/etcd}, {name: fast, mountPath: /var/lib/etcd/fast}]}],
		volumes: [{name: data, hostPath: {path: /data}}, {name: fast, hostPath: {path: /ssd}}]}`
	for container, want := range map[string]string{
		`command: [etcd]`: "",
		`command: [etcd, --wal-dir=/var/lib/etcd/log]`:                       "/data/log",
		`command: [etcd], args: [--wal-dir, /var/lib/etcd/fast/log]`:         "/ssd/log",
		`command: [etcd], env: [{name: ETCD_WAL_DIR, value: /var/lib/etcd}]`: "/data",
		`command: [etcd, --wal-dir=/var/lib/etcd-log]`:                       "",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(Path(dir, part.Etcd), []byte("spec: {containers: [{"+container+", "+volumes), 0o600); err != nil {
			t.Fatal(err)
		}
		pod, err := Read(linux.Disk, dir, part.Etcd)
		if err != nil {
			t.Fatal(err)
		}
		if got := pod.OnHost(pod.EtcdSetting("wal-dir")); got != want {
			t.Errorf("with %s it is in %q, want %q", container, got, want)
		}
	}
}

func TestReaddressedChangesWholeAddressesOnly(t *testing.T) {
	for _, tt := range []struct{ from, to, text, want string }{
		{"192.0.2.1", "192.0.2.7", "host: 192.0.2.1\n- --peer=https://192.0.2.1:2380,https://192.0.2.11:2380", "host: 192.0.2.7\n- --peer=https://192.0.2.7:2380,https://192.0.2.11:2380"},
		{"2.0.2.1", "2.0.2.7", "192.0.2.1 # by hand", "192.0.2.1 # by hand"},
		{"192.0.2.1", "192.0.2.7", "- --name=192.0.2.1", "- --name=192.0.2.1"},
		{"2001:db8::1", "2001:db8::7", "=2001:db8::1 https://[2001:db8::1]:2380 2001:db8::1:1", "=2001:db8::7 https://[2001:db8::7]:2380 2001:db8::1:1"},
	} {
		if got := string(Readdressed([]byte(tt.text), []string{tt.from}, tt.to)); got != tt.want {
			t.Errorf("%q became %q", tt.text, got)
		}
	}
}
