package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	v1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/utils/atomicfile"
)

// Merge adds the access to the kubeconfig at path, which need not exist, and reports whether its context
// is the current one. The only credentials that it replaces are a certificate from the same CA, or from its predecessor.
// later are the files that kubectl reads after it, whose entries and current context it must not hide.
func (a Access) Merge(path string, later ...string) (current bool, err error) {
	laterContext, err := a.fitsBefore(later)
	if err != nil {
		return false, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return false, err
	}
	// kubectl takes the same lock.
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return false, fmt.Errorf("another program is changing %s; try again, or delete %[1]s.lock if none is", path)
	} else if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, lock.Close(), os.Remove(lock.Name())) }()

	var config v1.Config
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		// A link stays a link.
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return false, err
		}
		if config, err = read(path); err != nil {
			return false, err
		}
	}
	if err := a.addTo(&config); err != nil {
		return false, fmt.Errorf("%s is left as it is: %w; choose another with --name, or remove the old one with kubectl config", path, err)
	}
	if laterContext == "" {
		config.CurrentContext = cmp.Or(config.CurrentContext, a.Context())
	}
	text, err := yaml.Marshal(config)
	if err != nil {
		return false, err
	}
	return cmp.Or(config.CurrentContext, laterContext) == a.Context(), atomicfile.Write(path, text, 0o600)
}

// fitsBefore fails if one of the files uses a name for something else. It returns their current context.
func (a Access) fitsBefore(files []string) (currentContext string, err error) {
	for _, path := range files {
		var config v1.Config
		// kubectl passes over a file that is missing, and complains itself of one that is broken.
		if text, err := os.ReadFile(path); err != nil || yaml.Unmarshal(text, &config) != nil {
			continue
		}
		if err := a.addTo(&config); err != nil {
			return "", fmt.Errorf("in %s, %w; choose another with --name, or remove the old one with kubectl config", path, err)
		}
		currentContext = cmp.Or(currentContext, config.CurrentContext)
	}
	return currentContext, nil
}

// read is strict, because whatever it passed over would be lost. The parser's error may quote a credential.
func read(path string) (config v1.Config, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return config, err
	}
	if yaml.UnmarshalStrict(text, &config) != nil || cmp.Or(config.Kind, "Config") != "Config" || hasLaterDocument(path, text) {
		return config, fmt.Errorf("%s is not a kubeconfig, or holds more than this program can keep, so it is left as it is; name another file with --kubeconfig", path)
	}
	return config, nil
}

func hasLaterDocument(path string, text []byte) bool {
	documents, err := yamltree.Parse(path, text)
	return err != nil || len(documents) > 1 && slices.ContainsFunc(documents[1:], func(n *yamltree.Node) bool { return n.Kind != yamltree.Null })
}

func (a Access) addTo(config *v1.Config) error {
	config.APIVersion, config.Kind = "v1", "Config"
	ca := a.cluster.Cluster.CertificateAuthorityData

	if i := slices.IndexFunc(config.Clusters, func(c v1.NamedCluster) bool { return c.Name == a.cluster.Name }); i < 0 {
		config.Clusters = append(config.Clusters, a.cluster)
	} else {
		present := &config.Clusters[i].Cluster
		if pki.HasPin(present.CertificateAuthorityData, a.formerHashes) {
			present.CertificateAuthorityData = ca
		} else if !slices.Equal(pki.Pins(present.CertificateAuthorityData), pki.Pins(ca)) {
			return fmt.Errorf("a cluster with another CA has the name %s", a.cluster.Name)
		}
		present.Server, present.TLSServerName = a.cluster.Cluster.Server, cmp.Or(a.cluster.Cluster.TLSServerName, present.TLSServerName)
	}
	// The former CA itself is no longer at hand, so the context must show that the certificate is this cluster's.
	superseded := func(certificate []byte) bool {
		return len(a.formerHashes) > 0 && certificate != nil && slices.ContainsFunc(config.Contexts, func(c v1.NamedContext) bool {
			return c.Name == a.Context() && c.Context.Cluster == a.cluster.Name && c.Context.AuthInfo == a.user.Name
		})
	}

	switch i := slices.IndexFunc(config.AuthInfos, func(u v1.NamedAuthInfo) bool { return u.Name == a.user.Name }); {
	case i < 0:
		config.AuthInfos = append(config.AuthInfos, a.user)
	case !pki.Issued(ca, config.AuthInfos[i].AuthInfo.ClientCertificateData) && !superseded(config.AuthInfos[i].AuthInfo.ClientCertificateData):
		return fmt.Errorf("a user with other credentials has the name %s", a.user.Name)
	default:
		user := &config.AuthInfos[i].AuthInfo
		user.ClientCertificateData, user.ClientKeyData = a.user.AuthInfo.ClientCertificateData, a.user.AuthInfo.ClientKeyData
	}

	switch i := slices.IndexFunc(config.Contexts, func(c v1.NamedContext) bool { return c.Name == a.Context() }); {
	case i < 0:
		config.Contexts = append(config.Contexts, v1.NamedContext{Name: a.Context(), Context: v1.Context{Cluster: a.cluster.Name, AuthInfo: a.user.Name}})
	case config.Contexts[i].Context.Cluster != a.cluster.Name || config.Contexts[i].Context.AuthInfo != a.user.Name:
		return fmt.Errorf("a context of another cluster or user has the name %s", a.Context())
	}
	return nil
}
