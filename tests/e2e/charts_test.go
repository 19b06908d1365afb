//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/crypto/bcrypt"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/builtin"
	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/image"
)

const (
	chartPassword = "hush-7f3a91c2"
	// till has a Secret, two claims, a web server that can be made to fail, and a hook that waits for a file on the node.
	till = `apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
stringData: {password: {{ .Values.password | quote }}}
{{- if eq .Values.page "refuse" }}{{ fail (printf "the password %s is too weak" .Values.password) }}{{ end }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ .Release.Name }}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec:
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      nodeSelector: {kubernetes.io/hostname: cp1}
      terminationGracePeriodSeconds: 1
      volumes: [{name: data, persistentVolumeClaim: {claimName: {{ .Release.Name }}}}]
      containers:
        - name: web
          image: ` + image.Workload + `
          args: [sh, -ec, "[ {{ .Values.page }} != crash ]; echo {{ .Chart.Version }} {{ .Values.page }} >/index.html; exec busybox httpd -f -p 80 -h /"]
          readinessProbe: {httpGet: {port: 80}, periodSeconds: 1, timeoutSeconds: 5}
          volumeMounts: [{name: data, mountPath: /data}]
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}}
spec: {selector: {app: {{ .Release.Name }}}, ports: [{port: 80}]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ .Release.Name }}-early, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
{{- with .Values.gate }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: gate, annotations: {helm.sh/hook: {{ . }}}}
spec:
  template:
    spec:
      restartPolicy: OnFailure
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      terminationGracePeriodSeconds: 1
      volumes: [{name: host, hostPath: {path: /opt/gate, type: DirectoryOrCreate}}]
      containers:
        - name: gate
          image: ` + image.Workload + `
          args: [sh, -c, "until [ -e /gate/{{ . }} ]; do busybox sleep 1; done; echo ran >/gate/{{ . }}"]
          volumeMounts: [{name: host, mountPath: /gate}]
{{- end }}
`
	// database has a claim only by choice, and a hook that makes every rollback fail.
	database = `{{- if .Values.persist }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ .Values.persist }}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Values.name | default "db" }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: No_Way_Back, annotations: {helm.sh/hook: pre-rollback}}
`
)

func (c *cluster) chart(name, version string, files fstest.MapFS) *fstest.MapFile {
	c.t.Helper()
	source := fstest.MapFS{"Chart.yaml": {Data: fmt.Appendf(nil, "{apiVersion: v2, name: %s, version: %s}", name, version)}}
	maps.Copy(source, files)
	packaged, err := lab.PackageChart(c.ctx, source)
	c.must(err)
	return &fstest.MapFile{Data: packaged}
}

// revisions are the statuses of a release's, oldest first.
func (n *node) revisions(namespace, release string) string {
	n.c.t.Helper()
	var history []struct{ Status string }
	n.c.must(json.Unmarshal([]byte(n.sh("helm -n "+namespace+" history -o json "+release)), &history))
	var statuses []string
	for _, revision := range history {
		statuses = append(statuses, revision.Status)
	}
	return strings.Join(statuses, " ")
}

// TestCharts takes releases through their life with the real helm, on a cluster whose CNI is a chart too.
func TestCharts(t *testing.T) {
	c := newCluster(t, firstNode)
	cp1, cp2 := c.add("cp1", roleInit, previous), c.add("cp2", roleControlPlane, previous)
	// Any CNI will do, and this one has its images in the lab.
	cni := builtin.Manifests(domain.ClusterContext{Network: &domain.Network{Backend: "host-gw"}}, "10.244.0.0/16")[builtin.Network]
	cni = strings.ReplaceAll(cni, "kairos-network", "own-network")
	tillSource := fstest.MapFS{"templates/all.yaml": {Data: []byte(till)}}
	files := fstest.MapFS{
		lab.Charts + "/net.tgz":  c.chart("net", "1.0.0", fstest.MapFS{"cni": {Data: []byte(cni)}, "templates/all.yaml": {Data: []byte(`{{ .Files.Get "cni" }}`)}}),
		lab.Charts + "/till.tgz": c.chart("till", "1.0.0", tillSource),
		lab.Charts + "/db.tgz":   c.chart("db", "1.0.0", fstest.MapFS{"templates/all.yaml": {Data: []byte(database)}}),
	}
	both := []*node{cp1, cp2}
	for _, n := range both {
		n.Image = lab.Image{Kubernetes: previous, NoCNI: true, Builtin: true, Helm: true, Files: files}
	}
	const base = "storage: {local: {}}\naddons: {charts: {z-net: {chart: /" + lab.Charts + "/net.tgz}}}"
	shop := func(chart, values string) string {
		return fmt.Sprintf("addons: {charts: {shop: {%s, namespace: shop, timeout: 45s, values: {password: %s, %s}}}}", chart, chartPassword, values)
	}
	const fromFile = "chart: /" + lab.Charts + "/till.tgz"
	waitPage := func(release, want string) {
		t.Helper()
		// After a power cut the provisioner may wait two minutes for a helper pod that is gone.
		c.wait(fmt.Sprintf("%s answers %q", release, want), long, cp1.succeeds(fmt.Sprintf(
			`curl -sf --max-time 3 "http://$(kubectl -n shop get service %s -o jsonpath={.spec.clusterIP})" | grep -xF %q`, release, want)))
	}

	// Two control planes have the same charts, and each is installed once. The first by name needs the network of the second.
	cp1.configure(base, shop(fromFile, "page: one"))
	cp2.configure(base, shop(fromFile, "page: one"))
	c.powerOn(both...)
	c.settle(both...)
	waitPage("shop", "1.0.0 one")
	c.equal("the revisions after the first boot", cp1.revisions("shop", "shop")+", "+cp1.revisions("default", "z-net"), "deployed, deployed")
	c.equal("the password in the cluster", cp1.sh("kubectl -n shop get secret shop -o jsonpath={.data.password} | base64 -d"), chartPassword)
	cp1.sh("kubectl -n shop exec deploy/shop -- busybox sh -ec 'echo 42 sold >/data/sales; busybox sync'")
	const early = "/api/v1/namespaces/shop/persistentvolumeclaims/shop-early"
	earlyClaim := cp1.uid(early)
	c.contains("the add-ons", cp2.mustCLI("addons list"), "shop", "z-net", "builtin/storage")

	cp1.MayBlock = []lab.Reason{"AddonFailed"}
	cp1.configure(base, shop(fromFile, "page: one"), "network: {cni: flannel}")
	out, _ := cp1.cli("apply")
	c.contains("the refusal of a second CNI", out, "AddonFailed", "another CNI, from the DaemonSet own-network/flannel")
	c.equal("the namespaces of the refused network", cp1.sh("kubectl get namespace kairos-network --ignore-not-found"), "")

	// A change on one control plane upgrades, and the other undoes nothing.
	cp2.configure(base, shop(fromFile, "page: two"))
	cp2.mustCLI("apply")
	waitPage("shop", "1.0.0 two")
	cp1.configure(base, shop(fromFile, "page: one"))
	c.contains("the control plane with the old values", cp1.mustCLI("apply")+cp1.sh("kairos-kubeadm status"), "differ from this node's, and are kept: shop")
	c.equal("the revisions after an upgrade", cp1.revisions("shop", "shop"), "superseded deployed")

	cp1.configure(base, shop(fromFile, "page: refuse"))
	out, _ = cp1.cli("apply")
	c.contains("values that the chart refuses", out, "AddonFailed", "the password REDACTED is too weak")
	cp1.configure(base, shop(fromFile, "page: crash"))
	out, _ = cp1.cli("apply")
	c.contains("a failed upgrade", out+cp1.sh("kairos-kubeadm status || true"), "AddonFailed", "shop", "was rolled back", "not ready")
	waitPage("shop", "1.0.0 two")
	c.wait("no pod of the failed upgrade is left", short, cp1.succeeds(`[ "$(kubectl -n shop get pods -o name | wc -l)" = 1 ]`))
	out, _ = cp1.cli("apply")
	c.contains("the same file again", out, "AddonFailed", "after an hour")
	c.equal("the revisions after a failed upgrade", cp1.revisions("shop", "shop"), "superseded superseded failed deployed")
	shown := cp1.sh(`journalctl -b -o cat -u kairos-kubeadm; kairos-kubeadm status -o json || true; kairos-kubeadm render --stages ` + lab.CloudConfigPath + `
		kubectl -n kube-system get configmap kairos-kubeadm-addons -o yaml; kubectl get nodes,events -A -o yaml; kairos-kubeadm addons list`)
	c.equal("the password is shown", strings.Contains(shown, chartPassword), false)

	// Power fails while helm waits for a hook: in an upgrade, and then in an install.
	cut := func(release, status, hook string, sections ...string) {
		t.Helper()
		cp1.configure(sections...)
		cp1.sh("systemd-run kairos-kubeadm apply")
		c.wait(release+" waits for its hook", short, cp1.succeeds("kubectl -n shop get job gate -o yaml | grep "+hook+"; helm -n shop status "+release+" | grep "+status))
		c.must(cp1.PowerCut(c.ctx))
		c.powerOn(cp1)
		for _, n := range both {
			n.sh("mkdir -p /opt/gate; touch /opt/gate/" + hook)
		}
		c.settle(both...)
		c.contains("what the hook has left", cp1.sh("cat /opt/gate/"+hook)+cp2.sh("cat /opt/gate/"+hook), "ran")
	}
	three := shop(fromFile, "page: three, gate: post-upgrade")
	cut("shop", "pending-upgrade", "post-upgrade", base, three)
	waitPage("shop", "1.0.0 three")
	cp1.MayBlock = nil
	late := "addons: {charts: {late: {" + fromFile + ", namespace: shop, values: {password: x, page: late, gate: post-install}}}}"
	cut("late", "pending-install", "post-install", base, three, late)
	waitPage("late", "1.0.0 late")
	c.equal("the revisions after a power cut in mid-install", cp1.revisions("shop", "late"), "deployed")

	remote := c.serveCharts(cp2, c.chart("till", "2.0.0", tillSource), c.chart("till", "3.0.0", tillSource))
	for _, source := range []struct{ chart, version string }{
		{"chart: 'oci://" + privateHost + "/charts/till'", "2.0.0"}, {"chart: till, repository: 'http://" + cp2.Address.String() + ":8088'", "3.0.0"},
	} {
		cp1.configure(base, remote, shop(source.chart+", version: "+source.version, "page: far"))
		cp1.mustCLI("apply")
		waitPage("shop", source.version+" far")
	}

	cp1.configure(base, "addons: {remove: [shop, late]}")
	cp1.mustCLI("apply")
	c.equal("the releases after the removal", cp1.sh("helm list -A -q"), "z-net")
	c.equal("what the removal leaves", cp1.sh("kubectl -n shop get deployments,services,secrets,pvc -o name"),
		"persistentvolumeclaim/late\npersistentvolumeclaim/late-early\npersistentvolumeclaim/shop\npersistentvolumeclaim/shop-early")
	cp1.configure(base, shop(fromFile, "page: again"))
	cp1.mustCLI("apply")
	waitPage("shop", "1.0.0 again")
	c.equal("the data after a removal and an install", cp1.sh("kubectl -n shop exec deploy/shop -- busybox cat /data/sales"), "42 sold")
	c.equal("the claim that is a hook", cp1.uid(early), earlyClaim)
	cp1.checkTakeover(base, shop(fromFile, "page: again"))

	// A new image brings the next Kubernetes, and another chart in the same file.
	files[lab.Charts+"/till.tgz"] = c.chart("till", "4.0.0", tillSource)
	cp1.Image.Kubernetes, cp2.Image.Kubernetes = current, current
	cp2.configure(base, shop(fromFile, "page: again"))
	c.reboot(both...)
	c.settle(both...)
	c.checkVersions(current, both...)
	waitPage("shop", "4.0.0 again")
	c.equal("the data after an upgrade of Kubernetes", cp1.sh("kubectl -n shop exec deploy/shop -- busybox cat /data/sales"), "42 sold")
}

// checkTakeover has the node look after a release that was made by hand, whose claims bear no mark. Its file has sections afterwards.
func (n *node) checkTakeover(sections ...string) {
	c := n.c
	c.t.Helper()
	const file = "/" + lab.Charts + "/db.tgz"
	apply := func(addons string) string {
		n.configure(append([]string{"addons: " + addons}, sections...)...)
		out, _ := n.cli("apply")
		return out
	}
	n.MayBlock = []lab.Reason{"AddonFailed"}
	n.sh("helm install db " + file + " --set persist=first")
	c.contains("the takeover", apply("{charts: {db: {chart: "+file+"}}}"), "Converged")
	c.contains("an upgrade with no way back", apply("{charts: {db: {chart: "+file+", values: {name: Not_A_Name}}}}"), "so has its rollback")
	c.equal("the revisions after that", n.revisions("default", "db"), "superseded deployed failed failed")
	c.contains("the corrected values", apply("{charts: {db: {chart: "+file+", values: {name: good}}}}"), "Converged")
	n.sh("kubectl get configmap good; helm upgrade db " + file + " --set persist=second")
	c.contains("the removal", apply("{remove: [db]}"), "made by hand", "PersistentVolumeClaim default/second")
	c.equal("the claims", n.sh("kubectl get pvc -o name"), "persistentvolumeclaim/first\npersistentvolumeclaim/second")
	n.sh("helm uninstall db")
	c.contains("the removal after that", apply("{remove: [db]}"), "Converged")
	n.MayBlock = nil
	n.configure(sections...)
}

// serveCharts puts one chart into an OCI registry and one into a repository, both with a password. It returns the sections that reach them.
func (c *cluster) serveCharts(server *node, inRegistry, inRepository *fstest.MapFile) string {
	c.t.Helper()
	c.must(server.Install(c.ctx, "docker-registry"))
	hash, err := bcrypt.GenerateFromPassword([]byte(punctuation), bcrypt.MinCost)
	c.must(err)
	server.write("/run/htpasswd", "edge:"+string(hash)+"\n")
	server.write("/run/password", punctuation)
	server.write("/run/pushed.tgz", string(inRegistry.Data))
	server.write("/run/repository/till-3.0.0.tgz", string(inRepository.Data))
	server.write("/run/httpd.conf", "/:edge:open-sesame\n")
	ca := server.serveRegistry(privateHost)
	server.sh(`export HOME=/run/home; helm push /run/pushed.tgz oci://` + privateHost + `/charts --insecure-skip-tls-verify --username edge --password "$(cat /run/password)"
		helm repo index /run/repository; systemd-run busybox httpd -f -p 8088 -h /run/repository -c /run/httpd.conf`)
	name, _, _ := strings.Cut(privateHost, ":")
	return fmt.Sprintf("node: {hosts: {%s: %s}}\nregistries: {%q: {username: edge, password: %s, ca: %s}, '%[2]s:8088': {username: edge, password: open-sesame}}",
		name, server.Address, privateHost, quoted(punctuation), quoted(ca))
}
