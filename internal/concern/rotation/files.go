package rotation

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"slices"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/encryption"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/driver/staticpod"
)

// survey finds the files that are not as a stage has them.
type survey struct {
	*concern.Node
	record
	stage api.Stage
	// steps must be taken in their order. err is set if a file cannot be read, which then may not be as it should.
	steps []concern.Step
	err   error
}

func surveyFiles(n *concern.Node, r record) *survey {
	s := &survey{Node: n, record: r, stage: r.stage()}
	for _, name := range concern.Authorities {
		if ca, replaced := r.Goal.CAs[name]; replaced {
			s.authority(name, ca)
		}
	}
	s.serviceAccountKey()
	s.encryptionKey()
	return s
}

// read returns nil for a file that is not there.
func (s *survey) read(path string) []byte {
	content, err := s.Disk.ReadOptional(path)
	s.err = errors.Join(s.err, err)
	return content
}

func (s *survey) add(path string, apply func() error) {
	s.steps = append(s.steps, concern.Step{Name: path, Apply: func(context.Context) error { return apply() }})
}

// want has a file hold content. Its mode stays, and so does a link to it.
func (s *survey) want(path string, content []byte) {
	if !bytes.Equal(s.read(path), content) {
		s.add(path, func() error { return put(s.Node, path, content) })
	}
}

func put(n *concern.Node, path string, content []byte) error {
	if _, err := n.Disk.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return n.Disk.Write(path, content, 0o600)
	}
	return n.Disk.Edit(path, func([]byte) ([]byte, error) { return content, nil })
}

// inUse orders the keys of one kind. The first is the one that signs or encrypts. None that the node has goes before Drop.
func (s *survey) inUse(next []byte, present ...[]byte) [][]byte {
	switch {
	case s.stage.Reached(api.Drop):
		return [][]byte{next}
	case s.stage.Reached(api.Switch):
		return append([][]byte{next}, present...)
	}
	return append(present, next)
}

func (s *survey) authority(name string, ca pki.Pair) {
	files, switched := s.Files(), s.stage.Reached(api.Switch)
	present := [][]byte{s.read(files.InPKI(name + ".crt"))}
	if name == "ca" {
		// A backup has only the one that signs.
		present = append(present, s.FormerCA)
	}
	bundle := pki.Joined(s.inUse(ca.Cert, present...)...)
	signs, _ := pki.CutFirst(bundle)
	apart := name == "ca" && s.IsControlPlane() && !s.stage.Reached(api.Drop)
	if apart {
		// The controller manager refuses to sign with a file that has two.
		s.want(files.SigningCA(), signs)
		s.signWith(files.InPKI("ca.crt"), files.SigningCA())
	}
	if switched && s.IsControlPlane() {
		s.want(files.InPKI(name+".key"), ca.Key)
	}
	if s.want(files.InPKI(name+".crt"), bundle); name == "ca" && s.IsControlPlane() && !apart {
		s.signWith(files.SigningCA(), files.InPKI("ca.crt"))
	}
	for _, leaf := range nodefiles.Leaves {
		if switched && leaf.CA == name && s.IsControlPlane() {
			s.leaf(leaf.Name, ca)
		}
	}
	if name == "ca" {
		s.clients(ca, bundle)
	}
}

func (s *survey) signWith(from, to string) {
	const flag = "--cluster-signing-cert-file="
	path := staticpod.Path(paths.Manifests, part.ControllerManager)
	s.want(path, bytes.ReplaceAll(s.read(path), []byte(flag+from), []byte(flag+to)))
}

// leaf gets a new key too, since whoever had the CA's could have read any.
func (s *survey) leaf(name string, ca pki.Pair) {
	certificatePath, keyPath := s.Files().InPKI(name+".crt"), s.Files().InPKI(name+".key")
	former := s.read(certificatePath)
	if _, err := tls.X509KeyPair(former, s.read(keyPath)); former == nil || err == nil && pki.Issued(ca.Cert, former) {
		return
	}
	s.add(certificatePath, func() error {
		pair, err := pki.Rekeyed(ca, former)
		if err != nil {
			return err
		} else if _, bridges := pki.CutFirst(former); name == "apiserver" {
			pair.Cert = pki.Joined(pair.Cert, s.Bridge, bridges)
		}
		// The certificate last: until then it says that the pair is still to be replaced.
		if err := put(s.Node, keyPath, pair.Key); err != nil {
			return err
		}
		return put(s.Node, certificatePath, pair.Cert)
	})
}

// clients are the kubeconfigs, and the certificate that the kubelet keeps beside its own.
func (s *survey) clients(ca pki.Pair, bundle []byte) {
	outdated := func(certificate []byte) bool {
		return s.stage.Reached(api.Switch) && len(certificate) > 0 && !pki.Issued(ca.Cert, certificate)
	}
	for _, path := range nodefiles.Kubeconfigs {
		if entry := kube.EntryOf(s.Disk, path); s.read(path) == nil || !outdated(entry.Certificate) && (len(entry.CA) == 0 || bytes.Equal(entry.CA, bundle)) {
			continue
		}
		s.add(path, func() error {
			return kube.EditKubeconfig(s.Disk, path, func(entry *kube.Entry) (err error) {
				if len(entry.CA) > 0 {
					entry.CA = bundle
				}
				pair := s.Goal.Kubelet
				if !outdated(entry.Certificate) {
					return nil
				} else if path != paths.KubeletKubeconfig {
					pair, err = pki.Rekeyed(ca, entry.Certificate)
				}
				entry.Certificate, entry.Key = pair.Cert, pair.Key
				return err
			})
		})
	}
	if outdated(s.read(paths.KubeletClientCert)) {
		s.want(paths.KubeletClientCert, slices.Concat(s.Goal.Kubelet.Cert, s.Goal.Kubelet.Key))
	}
}

func (s *survey) serviceAccountKey() {
	public, _, err := pki.PublicKey(s.Goal.ServiceAccountKey)
	if err != nil {
		return
	}
	path := s.Files().InPKI("sa.pub")
	if s.want(path, pki.Joined(s.inUse(public, s.read(path))...)); s.stage.Reached(api.Switch) {
		s.want(s.Files().InPKI("sa.key"), s.Goal.ServiceAccountKey)
	}
}

func (s *survey) encryptionKey() {
	if s.Goal.EncryptionKey == nil {
		return
	}
	config := s.read(domain.EncryptionConfig)
	if next := encryption.WithKeys(config, s.inUse(s.Goal.EncryptionKey, encryption.Keys(config)...)); next != nil {
		s.want(domain.EncryptionConfig, next)
	} else if config != nil {
		s.err = errors.Join(s.err, errors.New(domain.EncryptionConfig+" has been edited"))
	}
}

// bridged is the API server's certificate with the cluster's bridges, or nil if it has them. Pods read the CA once, so one
// that has run since before a rotation trusts an API server only by these, also after a renewal and on a new control plane.
func bridged(n *concern.Node) []byte {
	bridges := []byte(n.Cluster.Record.Bridges)
	if !n.IsControlPlane() || !pki.Valid(bridges, n.Now) {
		return nil
	}
	present := n.Disk.Content(n.Files().InPKI("apiserver.crt"))
	own, rest := pki.CutFirst(present)
	if !pki.Issued(bridges, own) || slices.Equal(pki.Pins(rest), pki.Pins(bridges)) {
		return nil
	}
	return slices.Concat(own, bridges)
}
