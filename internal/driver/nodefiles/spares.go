package nodefiles

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/staticpod"
)

// A member keeps a spare of each file. That brings back what kubeadm could not make again, such as a CA's key or an edit by hand.

func spare(name string) string { return filepath.Join(paths.Spares, name) }

// Spares is how the files and their spares differ.
type Spares struct {
	// Outdated files are whole and have no such spare, or have gone and still have one.
	Outdated []string
	// Broken files are of no use, and their spares are.
	Broken []string
}

// CompareSpares only reads. It leaves out the files that it cannot read.
func (f Files) CompareSpares() (s Spares) {
	for _, name := range f.names() {
		own, err := f.Disk.ReadFile(name)
		kept, errKept := f.Disk.ReadFile(spare(name))
		gone, hasSpare := errors.Is(err, fs.ErrNotExist), errKept == nil
		switch {
		case name == paths.BootstrapKubeconfig, err != nil && !gone, gone && !hasSpare, err == nil && hasSpare && bytes.Equal(own, kept):
		case gone && (filepath.Ext(name) != ".crt" || !f.exists(strings.TrimSuffix(name, "crt")+"key")):
			// That may be meant, as with a CA's key that is taken off the node.
			s.Outdated = append(s.Outdated, name)
		case !gone && !f.unusable(name, own):
			s.Outdated = append(s.Outdated, name)
		case hasSpare && !blank(kept) && parses(name, kept):
			s.Broken = append(s.Broken, name)
		}
	}
	return s
}

func (f Files) unusable(name string, content []byte) bool {
	return f.torn(name) || !parses(name, content)
}

// parses reports whether content is what a file of that name holds. One that has been cut short seldom is.
func parses(name string, content []byte) bool {
	switch ext := filepath.Ext(name); {
	case ext == ".conf":
		return kube.IsKubeconfig(content)
	case filepath.Dir(name) == paths.Manifests:
		return staticpod.IsPod(content)
	case ext == ".yaml":
		var typed struct{ Kind string }
		return yaml.Unmarshal(content, &typed) == nil && (typed.Kind != "" || name != paths.KubeletConfig)
	case ext == ".env":
		return true
	}
	block, _ := pem.Decode(content)
	return block != nil
}

// KeepSpares brings those of names up to date.
func (f Files) KeepSpares(names []string) error {
	for _, name := range names {
		err := f.Disk.Copy(name, spare(name))
		if errors.Is(err, fs.ErrNotExist) {
			err = f.Disk.Remove(spare(name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// UseSpares puts them in the place of names, which are kept among what has been set aside.
func (f Files) UseSpares(names []string) error {
	aside := asideStamp()
	for _, name := range names {
		if err := f.copyAside(name, aside); err != nil {
			return err
		}
		if err := f.Disk.Copy(spare(name), name); err != nil {
			return err
		}
	}
	return nil
}

// DropSpares is for a node whose files are about to be another member's.
func (f Files) DropSpares() error { return f.Disk.Remove(paths.Spares) }

// TornKubeletKeys lists those of the kubelet's own certificates and keys that it could not start with.
func (f Files) TornKubeletKeys() (torn []string) {
	if content, err := f.Disk.ReadFile(paths.KubeletClientCert); err == nil {
		if _, err := tls.X509KeyPair(content, content); err != nil {
			torn = append(torn, paths.KubeletClientCert)
		}
	} else if errors.Is(err, fs.ErrNotExist) && f.exists(paths.KubeletClientCert) {
		// The link has lost its file.
		torn = append(torn, paths.KubeletClientCert)
	}
	if serving := []string{paths.KubeletPKI + "/kubelet.crt", paths.KubeletPKI + "/kubelet.key"}; len(f.Torn(serving)) > 0 {
		torn = append(torn, serving...)
	}
	return torn
}
