// Package rotate replaces a cluster's keys from a workstation. The new ones go to each machine over the node API, and so
// never through the cluster, in which whoever has the old ones is still an administrator.
package rotate

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/workstation/generate"
	"kairos-kubeadm/internal/workstation/vault"
)

// Parts say what is replaced.
type Parts struct {
	CAs               bool `json:"cas"`
	ServiceAccountKey bool `json:"serviceAccountKey"`
	EncryptionKey     bool `json:"encryptionKey"`
	JoinSecrets       bool `json:"joinSecrets"`
}

// String names them for a person.
func (p Parts) String() string {
	var names []string
	for i, replaced := range []bool{p.CAs, p.ServiceAccountKey, p.EncryptionKey, p.JoinSecrets} {
		if replaced {
			names = append(names, []string{"the CAs", "the service-account key", "the encryption key", "the join secrets"}[i])
		}
	}
	return strings.Join(names, ", ")
}

// Rotation is one that has been begun. Its file is beside the secrets file, until it has ended.
type Rotation struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	Parts  Parts  `json:"parts"`
	// FormerCA keeps the workstation in touch with machines that do not trust the new one yet.
	FormerCA           pki.Pair            `json:"formerCA"`
	CAs                map[string]pki.Pair `json:"cas,omitempty"`
	ServiceAccountKey  []byte              `json:"serviceAccountKey,omitempty"`
	EncryptionKey      []byte              `json:"encryptionKey,omitempty"`
	Token              domain.Token        `json:"token,omitempty"`
	ControlPlaneSecret domain.Token        `json:"controlPlaneSecret,omitempty"`
	// Joined says that every machine has the join secrets. Done is the last stage that all have finished.
	Joined bool      `json:"joined,omitempty"`
	Done   api.Stage `json:"done,omitempty"`
}

// PathFor is where the rotation of a secrets file is kept.
func PathFor(secretsPath string) string {
	return strings.TrimSuffix(secretsPath, vault.Suffix) + ".rotation"
}

// Unfinished returns nil if there is none.
func Unfinished(secretsPath string, identity *vault.Identity) (*Rotation, error) {
	file, err := vault.Read(PathFor(secretsPath), identity)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var r Rotation
	if json.Unmarshal(file.Text, &r) != nil || r.Format != 1 || r.ID == "" {
		return nil, fmt.Errorf("%s is damaged, or of a newer release; restore it, since it may hold the only copy of the cluster's new CA", PathFor(secretsPath))
	}
	return &r, nil
}

// New makes the keys, in memory.
func New(parts Parts, secrets generate.Secrets) (r *Rotation, err error) {
	now := time.Now()
	r = &Rotation{Format: 1, ID: now.UTC().Format("20060102-") + strings.ToLower(rand.Text()[:6]), Parts: parts, FormerCA: secrets.CA}
	if parts.CAs {
		r.CAs = map[string]pki.Pair{}
		for file, name := range map[string]string{"ca": "kubernetes", "front-proxy-ca": "front-proxy-ca", "etcd/ca": "etcd-ca"} {
			if r.CAs[file], err = pki.NewCANamed(name+"-"+r.ID, now); err != nil {
				return nil, err
			}
		}
	}
	if parts.ServiceAccountKey {
		r.ServiceAccountKey, err = pki.NewSigningKey()
	}
	if parts.EncryptionKey {
		r.EncryptionKey = make([]byte, 32)
		_, _ = rand.Read(r.EncryptionKey) // It never fails.
	}
	if parts.JoinSecrets {
		r.Token, r.ControlPlaneSecret = generate.RandomToken(), generate.RandomToken()
	}
	return r, err
}

// Authorities are the CAs that a machine may be of meanwhile. The last may have no key. r may be nil.
func (r *Rotation) Authorities(secrets generate.Secrets) []pki.Pair {
	expected := pki.Pair{Cert: secrets.ExpectedCAs}
	switch {
	case r == nil || !r.Parts.CAs:
		return []pki.Pair{secrets.CA, expected}
	case r.Done.Reached(api.Switch):
		// Every machine shows the new one, and whoever shows the old is not to be given anything.
		return []pki.Pair{r.CAs["ca"]}
	}
	return []pki.Pair{r.CAs["ca"], r.FormerCA, expected}
}

// save encrypts it as the secrets file is.
func (r *run) save() (err error) {
	file := r.secretsFile
	file.Path = PathFor(r.SecretsPath)
	if file.Text, err = json.MarshalIndent(r.Rotation, "", "  "); err != nil {
		return err
	}
	return file.Write(r.Identity)
}

// fileSecrets are those for a machine's cloud-config. The CA may go there only once the machine trusts it.
func (r *Rotation) fileSecrets(controlPlane, withCA bool) (secrets domain.FileSecrets) {
	secrets.Token = r.Token
	if ca := r.CAs["ca"]; r.Parts.CAs && withCA {
		if secrets.CAHash = pki.Pins(ca.Cert)[0]; controlPlane {
			secrets.CA = &domain.CA{Certificate: string(ca.Cert), Key: domain.Token(ca.Key)}
		}
	}
	if controlPlane {
		secrets.ControlPlaneSecret = r.ControlPlaneSecret
	}
	return secrets
}

// kubeletLifetime is the controller manager's default. The kubelet then renews it as any other.
const kubeletLifetime = 365 * 24 * time.Hour

// beginning gives a machine no more of the keys than its role needs.
func (r *Rotation) beginning(m api.Machine) (goal api.Rotation, err error) {
	goal = api.Rotation{ID: r.ID, Stage: api.Trust, ForWorker: !m.ControlPlane, NewTokens: r.Parts.ServiceAccountKey, OnlyOwnToken: r.Parts.JoinSecrets}
	if ca := r.CAs["ca"]; r.Parts.CAs {
		goal.CAs = map[string]pki.Pair{"ca": {Cert: ca.Cert}}
		goal.Kubelet, err = pki.ClientUntil(ca, time.Now().Add(kubeletLifetime), "system:node:"+m.Name, "system:nodes")
	}
	if m.ControlPlane {
		goal.CAs, goal.ServiceAccountKey, goal.EncryptionKey = r.CAs, r.ServiceAccountKey, r.EncryptionKey
	}
	return goal, err
}
