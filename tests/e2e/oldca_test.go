//go:build e2e

package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/tests/lab"
)

const (
	year = 365 * 24 * time.Hour

	embeddedCA  = " | sed -n 's/.*certificate-authority-data: //p' | base64 -d"
	publishedCA = "kubectl -n kube-public get configmap cluster-info -o yaml" + embeddedCA
)

// redated is the first certificate in content as a CA would have made it at another time, and the rest of content.
func (c *cluster) redated(content string, ca tls.Certificate, from, until time.Time) string {
	c.t.Helper()
	block, rest := pem.Decode([]byte(content))
	template, err := x509.ParseCertificate(block.Bytes)
	c.must(err)
	template.NotBefore, template.NotAfter = from, until
	block.Bytes, err = x509.CreateCertificate(rand.Reader, template, ca.Leaf, template.PublicKey, ca.PrivateKey)
	c.must(err)
	return string(pem.EncodeToMemory(block)) + string(rest)
}

// foundedAt rewrites the site as if its CAs had been made at another time, and boots it. The lab's clock cannot be moved.
func (c *cluster) foundedAt(founded time.Time, cp, worker *node) {
	c.t.Helper()
	const pki = "/etc/kubernetes/pki/"
	nodes := []*node{cp, worker}
	for _, n := range nodes {
		n.sh("systemctl stop kairos-kubeadm")
	}
	for _, name := range []string{"etcd/ca", "front-proxy-ca", "ca"} {
		present := cp.sh("cat "+pki+name+".crt") + "\n"
		ca, err := tls.X509KeyPair([]byte(present), []byte(cp.sh("cat "+pki+name+".key")))
		c.must(err)
		former := c.redated(present, ca, founded, founded.Add(10*year))
		if name != "ca" {
			cp.write(pki+name+".crt", former)
			continue
		}
		replace := fmt.Sprintf("sed 's|certificate-authority-data: .*|certificate-authority-data: %s|'", base64.StdEncoding.EncodeToString([]byte(former)))
		cp.sh("kubectl -n kube-public get configmap cluster-info -o yaml | " + replace + " | kubectl replace -f -")
		c.equal("cluster-info", cp.sh(publishedCA), strings.TrimSpace(former))
		// Only now, since the API server reads the file at once, and with an expired CA refuses every client.
		for _, n := range nodes {
			n.write(pki+"ca.crt", former)
			n.sh(replace + " -i /etc/kubernetes/*.conf")
			if founded.After(time.Now()) {
				n.write(kubeletCert, c.redated(n.sh("cat "+kubeletCert)+"\n", ca, founded, founded.Add(year)))
			}
		}
		if founded.After(time.Now()) {
			cp.write(apiServerCert, c.redated(cp.sh("cat "+apiServerCert)+"\n", ca, founded, founded.Add(year)))
		}
	}
	c.reboot(nodes...)
}

// TestOldCA has a cluster whose CAs are eight years old, then eleven, and then from next year.
func TestOldCA(t *testing.T) {
	c := newCluster(t, firstNode)
	cp, worker := c.add("cp1", roleInit, current), c.add("worker1", roleWorker, current)
	c.form(cp, worker)
	// This client keeps the certificate that the first CA has issued.
	checkData, pin, web, writes := cp.plantData(), cp.sh("kairos-kubeadm ca-hash"), cp.deploy("web", worker), cp.keepWriting(cp.api())
	web.pod()

	checkLasts := func(n *node, what, script string) {
		c.t.Helper()
		c.wait(what+" on "+n.Name+" lasts for years", short, func() error {
			out, err := n.try(script)
			block, _ := pem.Decode([]byte(out))
			if block == nil {
				return errors.Join(err, errors.New("there is no certificate"))
			}
			certificate, err := x509.ParseCertificate(block.Bytes)
			if err == nil && (certificate.NotBefore.After(time.Now()) || time.Until(certificate.NotAfter) < 9*year) {
				err = fmt.Errorf("it lasts from %s to %s", certificate.NotBefore, certificate.NotAfter)
			}
			return err
		})
	}
	check := func() {
		c.t.Helper()
		for _, name := range []string{"etcd/ca", "front-proxy-ca"} {
			checkLasts(cp, name, "cat /etc/kubernetes/pki/"+name+".crt")
		}
		checkLasts(cp, "cluster-info", publishedCA)
		for _, n := range []*node{cp, worker} {
			checkLasts(n, "the CA", "cat /etc/kubernetes/pki/ca.crt")
			for path := range strings.FieldsSeq(n.sh("ls /etc/kubernetes/*.conf | grep -v bootstrap")) {
				checkLasts(n, path, "cat "+path+embeddedCA)
			}
			c.equal("the pin on "+n.Name, n.sh("kairos-kubeadm ca-hash"), pin)
		}
		c.settle(cp, worker)
		checkLasts(cp, "the CA in a pod", "kubectl exec deploy/web -- busybox cat /var/run/secrets/kubernetes.io/serviceaccount/ca.crt")
		web.checkReaches(web)
		checkData(cp)
		writes.more()
	}

	for i, age := range []time.Duration{8 * year, 11 * year} {
		c.step([]string{"Aged", "Expired"}[i], func() {
			c.foundedAt(time.Now().Add(-age), cp, worker)
			c.repaired("ExtendCA", i+1, cp)
			// A worker whose CA is still valid asks only every ten minutes, and at each start.
			checkLasts(cp, "cluster-info", publishedCA)
			if age < 10*year {
				worker.sh("systemctl restart kairos-kubeadm")
			}
			c.repaired("AdoptCA", i+1, cp, worker)
			c.equal("the worker's CA", worker.sh("cat /etc/kubernetes/pki/ca.crt"), cp.sh("cat /etc/kubernetes/pki/ca.crt"))
			check()
		})
	}
	c.step("FromTheFuture", func() {
		c.foundedAt(time.Now().Add(year), cp, worker)
		cp.follow(cp.waitStatus(lab.Waiting, "ClockImplausible").Message, "", "kairos-kubeadm repair")
		c.repaired("RedateCertificates", 1, cp)
		check()
	})
	writes.checkNoneLost(cp)
}
