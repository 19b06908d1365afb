//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/tests/lab"
)

const (
	textfile = "/run/node-exporter/kairos-kubeadm.prom"
	observed = `
metrics: {address: ":9478", textfile: ` + textfile + `}
firewall: {sources: [192.0.2.0/24]}
registries: {registry.example.com: {username: edge, password: planted-registry-word}}`
	controlPlaneSecrets = `
security: {controlPlaneSecret: planted-for-control-planes-only}
hardening: {encryptSecrets: true}`

	// listSecrets prints a control plane's secrets, each on a line with nothing to say that it is one.
	listSecrets = `printf '%s\n' ` + clusterToken + ` planted-registry-word planted-for-control-planes-only planted-in-a-bad-file
		echo ` + bootstrapToken + ` | cut -d. -f2
		sed -n 's/.*secret: "\([^"]*\)".*/\1/p' /etc/kubernetes/kairos-kubeadm/encryption.yaml | grep .
		sed -n 's/.*client-key-data: //p' /etc/kubernetes/admin.conf | grep .
		for key in /etc/kubernetes/pki/*.key; do sed -n 3p $key; done`
)

type clusterRow struct {
	Node, KubernetesVersion       string
	State                         lab.State
	Reason                        lab.Reason
	CertificateExpiry, LastBackup time.Time
}

// rows reads `status --cluster`, whose exit code says whether all are converged.
func (n *node) rows() (rows []clusterRow, converged bool) {
	n.c.t.Helper()
	out, err := n.try("kairos-kubeadm status --cluster -o json")
	var overview struct{ Nodes []clusterRow }
	if json.Unmarshal([]byte(out), &overview) != nil || len(overview.Nodes) != 2 {
		n.c.t.Fatalf("status --cluster gave %v:\n%s", err, out)
	}
	return overview.Nodes, err == nil
}

// TestObserve watches a cluster from outside, and takes a support bundle when all is wrong.
func TestObserve(t *testing.T) {
	c := newCluster(t, firstNode)
	cp, worker := c.add("cp1", roleInit, current), c.add("worker1", roleWorker, current)
	cp.configure(observed, controlPlaneSecrets)
	worker.configure(observed)
	c.powerOn(cp, worker)
	c.settle(cp, worker)

	var rows []clusterRow
	c.wait("the cluster shows both converged, and a backup", short, func() error {
		var converged bool
		if rows, converged = cp.rows(); !converged || rows[0].LastBackup.IsZero() {
			return fmt.Errorf("it shows %+v", rows)
		}
		return nil
	})
	for _, row := range rows {
		c.equal("the version of "+row.Node, release(row.KubernetesVersion), current)
		c.equal("the certificates of "+row.Node+" last for months", time.Until(row.CertificateExpiry) > 300*24*time.Hour, true)
	}
	table := cp.mustCLI("status --cluster --wait")
	c.lab.Logf("status --cluster:\n%s", table)
	c.contains("the table", table, "cp1 ", "worker1 ", rows[0].LastBackup.Format("2006-01-02 15:04"))
	out, _ := worker.cli("status --cluster")
	c.contains("status --cluster on a worker", out, "only a control plane")

	c.wait("the metrics are served through the firewall", time.Minute, worker.succeeds(fmt.Sprintf(
		`curl -sSf --max-time 5 http://%s:9478/metrics | grep -x 'kairos_kubeadm_backup_timestamp_seconds %d'`, firstNode, rows[0].LastBackup.Unix())))
	c.equal("the textfile", worker.sh("cat "+textfile), worker.sh("curl -sSf http://127.0.0.1:9478/metrics"))

	c.wait("DNS has spread", short, cp.succeeds("kubectl -n kube-system get pods -l k8s-app=kube-dns -o wide | grep 'Running.*worker1'"))
	cp.mustCLI("status --cluster --wait --strict")

	// A pass that mends the annotations shows that passes alone write nothing else.
	const events = "kubectl get events --field-selector source=kairos-kubeadm,involvedObject.name="
	written := cp.sh("stat -c '%i %y' " + textfile)
	cp.sh("kubectl annotate node cp1 kairos-kubeadm.io/last-backup-")
	recorded := cp.sh(events + "cp1 -o name")
	c.wait("the lost annotation is back", time.Minute, cp.succeeds("kubectl get node cp1 -o yaml | grep kairos-kubeadm.io/last-backup:"))
	c.equal("the settled node's textfile", cp.sh("stat -c '%i %y' "+textfile), written)
	c.equal("the settled node's events", cp.sh(events+"cp1 -o name"), recorded)

	worker.MayBlock = []lab.Reason{"ChangeRefused"}
	worker.configure(observed, "node: {name: another}")
	out, _ = worker.cli("apply")
	c.contains("apply", out, "ChangeRefused")
	c.wait("the blocked worker has warned", time.Minute, cp.succeeds(events+"worker1,type=Warning | grep ChangeRefused"))
	c.contains("kubectl describe", cp.sh("kubectl describe node worker1"), "kairos-kubeadm.io/state: Blocked", "Warning  ChangeRefused")
	rows, converged := cp.rows()
	c.equal("the worker's row", fmt.Sprint(rows[1].State, " ", rows[1].Reason, " ", converged), "Blocked ChangeRefused false")
	c.contains("the worker's metrics", worker.sh("cat "+textfile), `kairos_kubeadm_concern{state="Blocked",reason="ChangeRefused"} 1`)
	c.contains("a worker's bundle", worker.sh("kairos-kubeadm support-bundle - | tar -tz"), "/status.json", "/journals/kubelet.log")

	cp.checkBundle()
}

// checkBundle stops the API server, breaks the cloud-config and has every secret logged.
func (n *node) checkBundle() {
	c := n.c
	c.t.Helper()
	good, err := n.CloudConfig()
	c.must(err)
	c.must(n.WriteCloudConfig(strings.Replace(good, clusterToken, "planted-in-a-bad-file\n bad: [", 1)))
	n.sh("systemctl stop kairos-kubeadm; mv /etc/kubernetes/manifests/kube-apiserver.yaml /run")
	n.sh("(" + listSecrets + ") >/run/secrets")
	// The journal of a unit that this node does not run.
	n.sh(`systemd-run --quiet --unit kairos-kubeadm-vip sh -c 'cat /run/secrets /etc/kubernetes/pki/ca.key; echo end of planting; sleep 600'
		for log in /var/log/pods/kube-system_etcd-*/etcd/*.log; do (cat /run/secrets; echo end of planting) >>$log; done`)
	c.wait("the secrets are in the journal", time.Minute, n.succeeds("journalctl -u kairos-kubeadm-vip -o cat | grep -x 'end of planting'"))
	c.wait("the API is down", short, n.succeeds("! curl -sk --max-time 2 https://127.0.0.1:6443/livez"))

	started := time.Now()
	path := n.sh("cd /run; kairos-kubeadm support-bundle")
	c.lab.Logf("the bundle took %s and %s bytes", time.Since(started).Round(time.Second), n.sh("stat -c %s /run/"+path))
	c.equal("the bundle's mode", n.sh("stat -c %a /run/"+path), "600")
	n.sh("mkdir /run/bundle; tar -xzf /run/" + path + " -C /run/bundle --strip-components 1")
	in := func(files string) string { return n.sh("cd /run/bundle; cat " + files) }
	c.lab.Logf("it holds:\n%s", n.sh("cd /run/bundle; grep -rc REDACTED ."))
	c.equal("files with secrets", n.sh("grep -rlFf /run/secrets /run/bundle || test $? = 1"), "")
	for file, want := range map[string]string{
		"journals/kairos-kubeadm-vip.log": "end of planting",
		"journals/kairos-kubeadm.log":     "reason=Init",
		"journals/kubelet.log":            "kube-apiserver-cp1",
		"pods/etcd-*/*.log":               "end of planting",
		"pods/kube-scheduler-*/*.log":     "kube-scheduler",
		"config/handed.json":              "registry.example.com",
		"config/on-disk.json":             lab.CloudConfigPath,
		"status.json":                     "ServiceNotRunning",
		"facts.json":                      `"NodeName": "cp1"`,
		"versions.txt":                    current,
		"missing.txt":                     "cluster.json",
	} {
		c.contains(file, in(file), want)
	}
	out, _ := n.cli("support-bundle /run/secrets")
	c.contains("a bundle over another file", out, "exists")
}
