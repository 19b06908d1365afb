package kube

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"kairos-kubeadm/internal/base/memo"
	"kairos-kubeadm/internal/machine"
)

// FromKubeconfig makes a client from the file at path.
func FromKubeconfig(m machine.Machine, path string) (*Client, error) {
	config, err := LoadKubeconfig(m.Disk, path)
	if err != nil {
		return nil, err
	}
	return New(m.Network, config)
}

// LoadKubeconfig reads the current context of the file at path.
func LoadKubeconfig(disk machine.Disk, path string) (*rest.Config, error) {
	data, err := disk.ReadFile(path)
	if err != nil {
		return nil, err
	}
	config, err := ParseKubeconfig(disk, data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

var decodeKubeconfig = memo.Of(clientcmd.Load)

// ParseKubeconfig takes in the files that the current context names. A kubeconfig without a context may have only a cluster.
func ParseKubeconfig(disk machine.Disk, data []byte) (*rest.Config, error) {
	file, err := decodeKubeconfig(data)
	if err != nil {
		return nil, err
	}
	file = file.DeepCopy()
	takeIn := func(path *string, content *[]byte) {
		if *path != "" && len(*content) == 0 && err == nil {
			*content, err = disk.ReadFile(*path)
			*path = ""
		}
	}
	overrides, current := &clientcmd.ConfigOverrides{}, file.Contexts[file.CurrentContext]
	for name, cluster := range file.Clusters {
		if current == nil || current.Cluster == name {
			takeIn(&cluster.CertificateAuthority, &cluster.CertificateAuthorityData)
		}
		if current == nil {
			overrides.ClusterInfo = *cluster
		}
	}
	if current != nil && file.AuthInfos[current.AuthInfo] != nil {
		user := file.AuthInfos[current.AuthInfo]
		takeIn(&user.ClientCertificate, &user.ClientCertificateData)
		takeIn(&user.ClientKey, &user.ClientKeyData)
	}
	if err != nil {
		return nil, err
	}
	return clientcmd.NewDefaultClientConfig(*file, overrides).ClientConfig()
}

// IsKubeconfig reports whether data is a whole one, with a user who can log in.
func IsKubeconfig(data []byte) bool {
	file, err := decodeKubeconfig(data)
	if err != nil || file.Contexts[file.CurrentContext] == nil {
		return false
	}
	current := file.Contexts[file.CurrentContext]
	user := file.AuthInfos[current.AuthInfo]
	if user == nil || file.Clusters[current.Cluster] == nil {
		return false
	}
	key, _ := pem.Decode(user.ClientKeyData)
	return key != nil || user.ClientKey != "" || user.Token != "" || user.TokenFile != "" || user.Exec != nil
}

// ClientCertificate is the PEM certificate of the kubeconfig at path, or nil.
func ClientCertificate(disk machine.Disk, path string) []byte {
	file, err := decodeKubeconfig(disk.Content(path))
	if err != nil || file.Contexts[file.CurrentContext] == nil {
		return nil
	}
	switch user := file.AuthInfos[file.Contexts[file.CurrentContext].AuthInfo]; {
	case user == nil:
		return nil
	case len(user.ClientCertificateData) == 0 && user.ClientCertificate != "":
		return disk.Content(user.ClientCertificate)
	default:
		return user.ClientCertificateData
	}
}

// Entry is what a kubeconfig says of its cluster and its user, as far as that is in the file itself.
type Entry struct {
	// Server is a host:port.
	Server               string
	CA, Certificate, Key []byte
}

// Edited returns a kubeconfig after change, or nil if that changes nothing.
func Edited(data []byte, change func(*Entry) error) ([]byte, error) {
	file, err := clientcmd.Load(data)
	if err != nil {
		return nil, err
	}
	changed := false
	for name, cluster := range file.Clusters {
		user := &clientcmdapi.AuthInfo{}
		if current := file.Contexts[file.CurrentContext]; current != nil && current.Cluster != name {
			continue
		} else if current != nil {
			user = cmp.Or(file.AuthInfos[current.AuthInfo], user)
		}
		before := Entry{strings.TrimPrefix(cluster.Server, "https://"), cluster.CertificateAuthorityData, user.ClientCertificateData, user.ClientKeyData}
		after := before
		if err := change(&after); err != nil {
			return nil, err
		}
		if after.Server != before.Server {
			cluster.Server = "https://" + after.Server
		}
		changed = changed || !reflect.DeepEqual(before, after)
		cluster.CertificateAuthorityData, user.ClientCertificateData, user.ClientKeyData = after.CA, after.Certificate, after.Key
	}
	if !changed {
		return nil, nil
	}
	return clientcmd.Write(*file)
}

// EditKubeconfig changes the file at path, if there is one.
func EditKubeconfig(disk machine.Disk, path string, change func(*Entry) error) error {
	return disk.Edit(path, func(data []byte) ([]byte, error) { return Edited(data, change) })
}

// EntryOf is that of the file at path. It is zero if that cannot be read.
func EntryOf(disk machine.Disk, path string) Entry {
	file, err := decodeKubeconfig(disk.Content(path))
	if err != nil || file.Contexts[file.CurrentContext] == nil {
		return Entry{}
	}
	current := file.Contexts[file.CurrentContext]
	cluster, user := cmp.Or(file.Clusters[current.Cluster], &clientcmdapi.Cluster{}), cmp.Or(file.AuthInfos[current.AuthInfo], &clientcmdapi.AuthInfo{})
	return Entry{strings.TrimPrefix(cluster.Server, "https://"), cluster.CertificateAuthorityData, user.ClientCertificateData, user.ClientKeyData}
}
