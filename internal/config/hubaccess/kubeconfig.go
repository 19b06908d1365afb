package hubaccess

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"kairos-kubeadm/domain"
)

// KubeconfigProblem says why a node cannot use a kubeconfig. It quotes none of it.
type KubeconfigProblem struct{ Message, Fix string }

// ValidToken reports whether text can be sent as a bearer token.
func ValidToken(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// ParseKubeconfig reads the current or only context of a kubeconfig. It opens no file and runs no program.
func ParseKubeconfig(text string) (access domain.HubAccess, problem *KubeconfigProblem) {
	const flatten = "paste, after a |, what `kubectl config view --minify --flatten` prints"
	const useAccount = "give the token of a service account on the hub, or a client certificate"
	file, err := clientcmd.Load([]byte(text))
	if err != nil {
		return access, &KubeconfigProblem{"it is not a kubeconfig", flatten}
	}
	current := file.Contexts[file.CurrentContext]
	if file.CurrentContext == "" && len(file.Contexts) == 1 {
		for _, only := range file.Contexts {
			current = only
		}
	}
	if current == nil || file.Clusters[current.Cluster] == nil || file.AuthInfos[current.AuthInfo] == nil {
		return access, &KubeconfigProblem{"it has no current context with a cluster and a user", flatten}
	}
	cluster, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	server, serverErr := ParseServer(cluster.Server)
	_, pairErr := tls.X509KeyPair(user.ClientCertificateData, user.ClientKeyData)
	hasPair := len(user.ClientCertificateData)+len(user.ClientKeyData) > 0
	switch {
	case user.Exec != nil || user.AuthProvider != nil:
		problem = &KubeconfigProblem{"it uses a credential plugin, and a node runs none", useAccount}
	case cmp.Or(cluster.CertificateAuthority, user.ClientCertificate, user.ClientKey, user.TokenFile) != "":
		problem = &KubeconfigProblem{"it names files", flatten}
	case user.Impersonate != "" || len(user.ImpersonateGroups) > 0:
		problem = &KubeconfigProblem{"it acts as another user, which a node does not do", useAccount}
	case cluster.InsecureSkipTLSVerify:
		problem = &KubeconfigProblem{"it does not check the hub's certificate, so anybody could be sent this cluster's token", "give certificate-authority-data instead"}
	case serverErr != nil:
		problem = &KubeconfigProblem{fmt.Sprintf("its server cannot be used: %v", serverErr), "write one such as https://hub.example.com:6443"}
	case len(cluster.CertificateAuthorityData) > 0 && !x509.NewCertPool().AppendCertsFromPEM(cluster.CertificateAuthorityData):
		problem = &KubeconfigProblem{"its certificate-authority-data holds no certificate", flatten}
	case hasPair && pairErr != nil:
		problem = &KubeconfigProblem{"its client certificate and key are not a pair", flatten}
	case !hasPair && user.Token == "", user.Token == "REDACTED", !ValidToken(user.Token):
		problem = &KubeconfigProblem{"its user has no usable token or client certificate", useAccount}
	case cluster.ProxyURL != "" && !isProxy(cluster.ProxyURL):
		problem = &KubeconfigProblem{"its proxy-url is not the URL of a proxy", "write one that starts with http://, https:// or socks5://"}
	}
	return domain.HubAccess{
		Server: server, CA: string(cluster.CertificateAuthorityData), ServerName: cluster.TLSServerName, Proxy: domain.Token(cluster.ProxyURL),
		Token: domain.Token(user.Token), ClientCert: string(user.ClientCertificateData), ClientKey: domain.Token(user.ClientKeyData),
	}, problem
}

func isProxy(text string) bool {
	proxy, err := url.Parse(text)
	return err == nil && proxy.Host != "" && slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme)
}
