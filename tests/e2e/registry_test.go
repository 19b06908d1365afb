//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"
	"k8s.io/client-go/util/cert"

	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/image"
)

const (
	// punctuation means something to a shell, to systemd, to yip or to a URL.
	punctuation = `p$HOME%h"'\ {{.x}};&#@/`
	// The names resolve only on the proxy's machine, so a pull shows that the proxy was used.
	mirrorHost, privateHost = "mirror.site.example:5000", "private.site.example:5001"

	registryConfig = `{version: 0.1, storage: {filesystem: {rootdirectory: /var/registry}},
http: {addr: ":%[1]s", tls: {certificate: /run/%[1]s.crt, key: /run/%[1]s.key}}, auth: {htpasswd: {realm: site, path: /run/htpasswd}}}`
)

func quoted(text string) string {
	encoded, _ := json.Marshal(text) // A string always encodes.
	return string(encoded)
}

// serveRegistry starts a registry with a CA of its own, which it returns.
func (n *node) serveRegistry(address string) (ca string) {
	n.c.t.Helper()
	name, port, _ := strings.Cut(address, ":")
	chain, key, err := cert.GenerateSelfSignedCertKey(name, nil, nil)
	n.c.must(err)
	n.write("/run/"+port+".crt", string(chain))
	n.write("/run/"+port+".key", string(key))
	n.write("/run/"+port+".yaml", fmt.Sprintf(registryConfig, port))
	n.sh(fmt.Sprintf("echo 127.0.0.1 %s >>/etc/hosts; systemd-run /run/bin/docker-registry serve /run/%s.yaml", name, port))
	n.c.wait("the registry "+address+" answers", short, n.succeeds("curl -sk https://"+address+"/v2/"))
	return string(chain[strings.LastIndex(string(chain), "-----BEGIN"):])
}

// TestRegistry pulls through a proxy from private registries, and looks after the air-gap images.
func TestRegistry(t *testing.T) {
	c := newCluster(t, firstNode)
	cp1, server := c.add("cp1", roleInit, current), c.addHost("server")
	c.powerOn(server)
	c.wait("the server has booted", short, server.succeeds("systemctl is-active multi-user.target"))
	c.must(server.Install(c.ctx, "docker-registry"))
	c.must(server.Install(c.ctx, "microsocks"))
	hash, err := bcrypt.GenerateFromPassword([]byte(punctuation), bcrypt.MinCost)
	c.must(err)
	server.write("/run/htpasswd", "edge:"+string(hash)+"\n")
	server.write("/run/password", punctuation)
	mirrorCA, privateCA := server.serveRegistry(mirrorHost), server.serveRegistry(privateHost)
	server.write("/run/proxy", `exec /run/bin/microsocks -p 1080 -u edge -P "$(cat /run/password)"`)
	server.sh(fmt.Sprintf(`systemd-run --unit proxy sh /run/proxy; systemd-run --service-type notify containerd
		for archive in /%[3]s/*; do if busybox tar -xOf "$archive" manifest.json | grep -qF %[1]s; then ctr -n lab images import --no-unpack "$archive"; fi; done
		ctr -n lab images push --local --skip-verify --user "edge:$(cat /run/password)" %[2]s/team/app:1 %[1]s`, image.Workload, mirrorHost, image.Archives))

	proxy := url.URL{Scheme: "socks5", User: url.UserPassword("edge", punctuation), Host: server.Address.String() + ":1080"}
	file := cloudConfig(cp1.Name, roleInit, clusterToken, c.endpoint) +
		fmt.Sprintf("  env: {https_proxy: %s, NOTE: %s}\n", quoted(proxy.String()), quoted(punctuation))
	registries := fmt.Sprintf(`registries:
  registry.example.com: {mirrors: ["https://%[1]s"]}
  %[1]s: {username: edge, password: %[3]s, ca: %[4]s}
  %[2]s: {username: edge, password: %[3]s}`, mirrorHost, privateHost, quoted(punctuation), quoted(mirrorCA))
	c.must(cp1.Configure(file+"  ca_certs: ["+quoted(privateCA)+"]\n", registries))
	c.powerOn(cp1)
	c.settle(cp1)

	c.wait("pods can be made", short, cp1.succeeds("kubectl get serviceaccount default"))
	for i, name := range []string{"registry.example.com/team/app:1", privateHost + "/team/app:1"} {
		cp1.sh(fmt.Sprintf(`kubectl run pulled%d --image %s --image-pull-policy Always --overrides '{"spec": {"nodeName": "cp1"}}' -- sleep 9999`, i, name))
		c.wait(name+" is pulled and runs", short, cp1.succeeds(fmt.Sprintf(
			"kubectl get pod pulled%d -o jsonpath='{.status.containerStatuses[0].state}' | tee /dev/stderr | grep -q running", i)))
	}
	for _, program := range []string{"containerd", "kubelet"} {
		c.contains("the environment of "+program, cp1.sh("tr '\\0' '\\n' </proc/$(pgrep -ox "+program+")/environ"),
			"NOTE="+punctuation+"\n", "HTTPS_PROXY="+proxy.String()+"\n", "192.0.2.0/24")
	}
	proxied := server.journal("proxy")
	c.contains("the proxy's log", proxied, "mirror.site.example")
	c.equal("cluster traffic went through the proxy", strings.Contains(proxied, "connected to 192.0.2.") || strings.Contains(proxied, ":6443"), false)
	trusted := "curl -s --resolve " + privateHost + ":" + server.Address.String() + " https://" + privateHost + "/v2/"
	cp1.sh(trusted)

	// An air-gap image is pinned, and comes back; a corrupt archive stops nothing; a compressed one imports.
	listed := "ctr -n k8s.io images list name==" + image.Workload + " | grep -q pinned=pinned"
	cp1.sh(listed + "; ctr -n k8s.io images remove " + image.Workload)
	c.wait("the deleted image is back", short, cp1.succeeds(listed))
	cp1.sh(`systemctl restart containerd; mkdir -p /opt/content/images; cd /opt/content/images; ctr -n k8s.io images tag ` + image.Workload + ` example.com/zipped:1
		ctr -n k8s.io images export - example.com/zipped:1 | gzip -1 >zipped.new; ctr -n k8s.io images remove example.com/zipped:1
		head -c 1000 zipped.new >corrupt.tar.gz; mv zipped.new zipped.tar.gz`)
	cp1.waitStatus(lab.Blocked, "ArchiveBroken")
	c.wait("the compressed image is there", short, cp1.succeeds("ctr -n k8s.io images list -q | grep -x example.com/zipped:1"))
	c.contains("the status", cp1.sh("kairos-kubeadm status || true"), "corrupt.tar.gz")

	cp1.sh("rm /opt/content/images/*")
	c.must(cp1.Configure(file))
	cp1.mustCLI("apply")
	cp1.sh(`test -z "$(find /etc/containerd/certs.d -type f)"; test -z "$(ctr -n k8s.io images list name==example.com/zipped:1 | grep pinned=)"`)
	_, err = cp1.try(trusted)
	c.equal("the CA is trusted after its removal", err == nil, false)

	// With no password in the section, only our own setting has containerd 2 read several directories of hosts.
	cp1.write("/run/several.toml", "\n[plugins.'io.containerd.grpc.v1.cri'.registry]\nconfig_path = '/etc/containerd/certs.d:/etc/docker/certs.d'\n")
	cp1.write("/run/password", punctuation)
	cp1.sh("cat /run/several.toml >>/etc/containerd/config.toml")
	c.must(cp1.Configure(file, fmt.Sprintf("registries: {%s: {ca: %s}}", quoted(privateHost), quoted(privateCA))))
	cp1.mustCLI("apply")
	cp1.sh(fmt.Sprintf(`kubectl create secret docker-registry pull --docker-server %[1]s --docker-username edge --docker-password "$(cat /run/password)"
		kubectl run several --image %[1]s/team/app:1 --image-pull-policy Always --overrides '{"spec": {"nodeName": "cp1", "imagePullSecrets": [{"name": "pull"}]}}' -- sleep 9999`, privateHost))
	c.wait("the registry's CA is found in the first of several directories", short, cp1.succeeds(
		"kubectl get pod several -o jsonpath='{.status.containerStatuses[0].state}' | tee /dev/stderr | grep -q running"))
	c.contains("what containerd starts after", cp1.sh("systemctl show -p After containerd"), "network.target", "dbus.service")
}
