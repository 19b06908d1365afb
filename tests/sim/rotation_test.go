package sim

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"regexp"
	"slices"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/tests/fakeapi"
)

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
		w.plantSecret()
		w.rotate(nextKeys(), api.Stages, func() {
			own, _ := pki.CutFirst(w.hosts[0].disk.Content(inPKI("apiserver.crt")))
			w.hosts[0].disk.Put(inPKI("apiserver.crt"), own)
		})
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

func (w *world) plantSecret() {
	fakeapi.Put(w.current().api, precious, `{"metadata":{"name":"precious","namespace":"kube-system"}}`)
	w.current().preciousKey = w.hosts[0].pods[apiServerPod].keys.encrypts
}

func nextKeys() api.Rotation {
	keys := api.Rotation{ID: "one", CAs: map[string]pki.Pair{}, NewTokens: true, ServiceAccountKey: nextSigningKey, EncryptionKey: nextEncryptionKey, OnlyOwnToken: true}
	for _, name := range []string{"ca", "etcd/ca", "front-proxy-ca"} {
		certificate, key := newAuthority("the next " + name)
		keys.CAs[name] = pki.Pair{Cert: certificate, Key: key}
	}
	return keys
}

// rotate takes one host after the other through each of the stages.
func (w *world) rotate(keys api.Rotation, stages []api.Stage, then func()) {
	var take func(step int)
	take = func(step int) {
		if step == len(stages)*len(w.hosts) {
			then()
			return
		}
		h, goal := w.hosts[step%len(w.hosts)], keys
		if goal.Stage = stages[step/len(w.hosts)]; keys.CAs != nil {
			own := pkix.Name{CommonName: "system:node:" + h.name, Organization: []string{"system:nodes"}}
			goal.Kubelet = pki.Pair{Cert: authority{certificateIn(keys.CAs["ca"].Cert)}.issue(own, leafKeys[1]), Key: leafKeys[1].pem}
		}
		finished := func() bool { return h.finished(goal.Stage) }
		h.insist(submitting(api.Request{Command: api.Rotate, Rotation: &goal}), finished)
		w.when(finished, func() { take(step + 1) })
	}
	take(0)
}

func TestARotationGoesOnAfterTheClusterHasComeBackFromABackup(t *testing.T) {
	for name, tt := range map[string]struct {
		after int
		bring func(h *host, older string)
	}{
		"restored from before the rotation": {3, func(h *host, older string) { h.restore(older) }},
		"recovered while both CAs are trusted": {1, func(h *host, _ string) {
			h.damage(etcdMember + etcdDatabase)
			h.recover()
		}},
	} {
		sc := rotation
		sc.start = func(w *world) {
			h, keys := w.hosts[0], nextKeys()
			w.plantSecret()
			h.takeBackup(func() {
				older := h.newestBackup()
				w.rotate(keys, api.Stages[:tt.after], func() {
					w.current().replaced = true
					tt.bring(h, older)
					w.when(func() bool { return w.current() != nil }, func() { w.rotate(keys, api.Stages[tt.after:], func() {}) })
				})
			})
		}
		mustHold(t, run(t, sc, size{1, 0}, 1, undisturbed), name)
	}
}

func TestAControlPlaneWithAnotherKeyForSecretsStaysOut(t *testing.T) {
	w := play(t, rotation, size{3, 0}, 1, func(w *world) {
		w.locked(func() {
			w.plantSecret()
			w.hosts[0].takeBackup(func() {
				older := w.hosts[0].newestBackup()
				w.rotate(api.Rotation{ID: "one", EncryptionKey: nextEncryptionKey}, api.Stages, func() {
					w.current().replaced = true
					w.hosts[0].insist(submitting(api.Request{Command: api.Restore, Subject: older, Force: true}), w.hosts[0].restores)
				})
			})
		})
		if !w.waitUntil(patience, func() bool { return w.hosts[1].status().Has("KeysDiffer") && w.hosts[2].status().Has("KeysDiffer") }) {
			w.locked(func() { w.violate(truthful, "the other control planes do not say that their keys differ") })
		}
	})
	mustHold(t, w, "a restore from before a new key")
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
			case other.pods[etcdPod].data.Cluster != c.id || one.controlPlane && one.pods[etcdPod].data.Cluster != c.id:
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
