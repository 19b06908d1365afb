package sim

import (
	"bytes"
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/config"
	"kairos-kubeadm/tests/fakeapi"
	"kairos-kubeadm/utils/command"
)

// The scenarios of what a workstation asks for. Here it asks on the socket.

const (
	oemFile = "/oem/node.yaml"
	lockOut = "firewall: {sources: [198.51.100.0/24]}"
	// harm could not be taken back.
	harm  = "clusterConfiguration: {apiServer: {certSANs: [never.example]}}"
	label = "node: {labels: {example.com/site: quay}}"
)

// desired is what the plugin makes of the host's file. Only a workstation's scenarios have that on the disk.
func (h *host) desired(member bool) domain.Desired {
	if h.disk.Has(oemFile) {
		return config.Load(oemFile, h.disk.Content(oemFile), config.Options{Version: h.image.version, Member: member}).Desired()
	}
	return h.file.desired(h.image.version, member)
}

func (p programs) readConfig(c command.Command) string {
	desired := p.desired(true)
	if slices.Contains(c.Args, "--in-place-of") {
		desired = config.Load(oemFile, must(io.ReadAll(c.Stdin)), config.Options{Version: p.image.version, Member: true}).Desired()
	}
	return string(must(json.Marshal(api.ReadConfig{Desired: desired})))
}

// send has the host store a file on trial. With confirms, the workstation can still reach it then.
func (h *host) send(file cloudConfig, confirms bool, done func() bool) {
	h.insist(func(ctx context.Context, p *process) error {
		err := submitting(api.Request{Command: api.StoreConfig, CloudConfig: file.text(), UndoAfter: time.Minute})(ctx, p)
		if err == nil && confirms {
			err = p.await(ctx, "the trial", time.Minute, func() bool { return p.status() != nil && p.status().Has(api.AwaitingConfirmation) })
		}
		if err != nil || !confirms {
			return err
		}
		return submitting(api.Request{Command: api.ConfirmConfig, Subject: fingerprint.Short([]byte(file.text()))})(ctx, p)
	}, done)
}

func (h *host) holds(file cloudConfig) bool { return string(h.disk.Content(oemFile)) == file.text() }

func (h *host) onTrial() bool { return h.disk.Has(paths.StateDir + "/trial.json") }

// A file that cuts the workstation off undoes itself, before anything that cannot be undone. The next one is confirmed, and stays.
var lockedOut = scenario{
	name: "locked-out",
	start: func(w *world) {
		h := w.hosts[0]
		h.disk.Put(oemFile, []byte(h.file.text()))
		h.disk.SyncAll()
		h.send(h.file.with(lockOut, harm), false, h.onTrial)
		w.when(h.onTrial, func() {
			w.when(func() bool {
				return !h.onTrial() && h.holds(h.file) && h.on && !strings.Contains(h.firewall, "198.51.100.0")
			}, func() {
				if bytes.Contains(w.current().api.Raw(configMaps+"kubeadm-config"), []byte("never.example")) || h.stores("never.example") {
					w.violate(unconfirmed, "%s has changed its cluster", h.name)
				}
				h.send(h.file.with(label), true, func() bool { return h.stores("quay") })
			})
		})
	},
	reached: func(h *host) bool {
		return h.holds(h.file.with(label)) && !h.onTrial() && h.world.current().node(h.name).Labels["example.com/site"] == "quay" &&
			string(h.disk.Content(paths.FormerConfig)) == h.file.text()
	},
}

const (
	nextCA   = "the next ca"
	precious = secrets + "precious"
)

var (
	nextSigningKey    = newKey("the next signing key").pem
	nextEncryptionKey = bytes.Repeat([]byte("k"), 32)
)

// Every key is replaced. Then an API server's certificate loses what lets older pods trust it, as in a renewal.
var rotation = scenario{
	name: "rotation", sections: formEncrypted.sections, noWipes: true,
	start: func(w *world) {
		c, cas := w.current(), map[string]pki.Pair{}
		fakeapi.Put(c.api, precious, `{"metadata":{"name":"precious","namespace":"kube-system"}}`)
		c.preciousKey = w.hosts[0].pods[apiServerPod].keys.encrypts
		for _, name := range []string{"ca", "etcd/ca", "front-proxy-ca"} {
			certificate, key := newAuthority("the next " + name)
			cas[name] = pki.Pair{Cert: certificate, Key: key}
		}
		w.rotate(cas, 0)
	},
	reached: func(h *host) bool {
		c, run := h.world.current(), h.pods[apiServerPod]
		own := slices.Equal(namesIn(h.credentials.ca), []string{nextCA}) && slices.Equal(namesIn(c.published().ca), []string{nextCA})
		if !h.controlPlane {
			return own && !bytes.Contains(h.disk.Content(paths.Rotation), []byte("kubelet"))
		}
		fresh := len(run.trusts) == 1 && len(h.pods[etcdPod].trusts) == 1 && len(run.keys.verifies) == 1 && len(run.keys.decrypts) == 1
		shared := c.api.Data(secrets+"kairos-kubeadm-encryption", "key") == string(nextEncryptionKey) && c.api.Raw(secrets+"kubeadm-certs") != nil
		return own && fresh && shared && bytes.Equal(h.disk.Content(inPKI("sa.key")), nextSigningKey) && len(namesIn(h.disk.Content(inPKI("apiserver.crt")))) == 2
	},
}

// rotate takes one host after the other through each stage.
func (w *world) rotate(cas map[string]pki.Pair, step int) {
	if step == len(api.Stages)*len(w.hosts) {
		own, _ := pki.CutFirst(w.hosts[0].disk.Content(inPKI("apiserver.crt")))
		w.hosts[0].disk.Put(inPKI("apiserver.crt"), own)
		return
	}
	h := w.hosts[step%len(w.hosts)]
	goal := api.Rotation{
		ID: "one", Stage: api.Stages[step/len(w.hosts)], CAs: cas, NewTokens: true, ServiceAccountKey: nextSigningKey, EncryptionKey: nextEncryptionKey, OnlyOwnToken: true,
		Kubelet: pki.Pair{Cert: authority{certificateIn(cas["ca"].Cert)}.issue(pkix.Name{CommonName: "system:node:" + h.name, Organization: []string{"system:nodes"}}, leafKeys[1]), Key: leafKeys[1].pem},
	}
	h.insist(submitting(api.Request{Command: api.Rotate, Rotation: &goal}), func() bool { return h.finished(goal.Stage) })
	w.when(func() bool { return h.finished(goal.Stage) }, func() { w.rotate(cas, step+1) })
}

func (h *host) finished(stage api.Stage) bool {
	s := h.status()
	return h.on && s != nil && s.Rotation != nil && s.Rotation.Done.Reached(stage)
}

// serverKeys are those that an API server has started with.
type serverKeys struct {
	signs, encrypts    string
	verifies, decrypts []string
}

var (
	pemBlock      = regexp.MustCompile(`(?s)-----BEGIN.*?-----END[^\n]*\n`)
	encryptionKey = regexp.MustCompile(`secret: "[^"]+"`)
)

var publicPEM = parsed(func(private []byte) (string, error) {
	der, err := x509.MarshalPKIXPublicKey(publicKeyOf(private))
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})), err
})

func (h *host) serverKeys() serverKeys {
	keys := serverKeys{signs: publicPEM(h.disk.Content(inPKI("sa.key"))), verifies: pemBlock.FindAllString(string(h.disk.Content(inPKI("sa.pub"))), -1)}
	keys.decrypts = encryptionKey.FindAllString(string(h.disk.Content(domain.EncryptionConfig)), -1)
	keys.encrypts = append(keys.decrypts, "")[0]
	return keys
}

// checkTrust holds from the start of a rotation: whatever one control plane has loaded to show, sign or encrypt with, every other takes.
func (w *world) checkTrust(c *cluster) {
	if c.preciousKey == "" {
		return
	}
	for _, one := range w.hosts {
		for _, other := range w.hosts {
			ours, theirs := one.pods[apiServerPod], other.pods[apiServerPod]
			peer := certificateIn(one.disk.Content(inPKI("etcd/peer.crt")))
			switch {
			case one.up(etcdPod) && other.up(etcdPod) && !other.pods[etcdPod].admits(peer):
				w.violate(trusted, "the etcd of %s refuses that of %s", other.name, one.name)
			case !other.up(apiServerPod):
			case !slices.Contains(theirs.keys.decrypts, c.preciousKey):
				w.violate(dataKept, "%s cannot decrypt a stored Secret", other.name)
			case one.kubeletRuns() && !theirs.admits(one.kubeletCertificate()):
				w.violate(trusted, "%s refuses the kubelet of %s", other.name, one.name)
			case one.up(apiServerPod) && (!slices.Contains(theirs.keys.verifies, ours.keys.signs) || !slices.Contains(theirs.keys.decrypts, ours.keys.encrypts)):
				w.violate(trusted, "%s does not know a key that %s uses", other.name, one.name)
			}
		}
	}
}
