// Package hubaccess checks what a cloud-config or a command says of a hub. Its errors do not repeat the text.
package hubaccess

import (
	"errors"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"kairos-kubeadm/domain"
)

// ValidName reports whether a cluster may have this name on a hub.
func ValidName(name string) bool {
	return len(name) <= validation.DNS1123LabelMaxLength && len(validation.IsDNS1123Subdomain(name)) == 0
}

// NameRule says which names are valid.
const NameRule = "use up to 63 lower-case letters, digits, - and ., with a letter or digit at each end"

// ValidNamespace reports whether a namespace may have this name.
func ValidNamespace(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

// ValidRole reports whether a ClusterRole of this name can be asked for.
func ValidRole(name string) bool {
	return strings.Trim(name, ".") != "" && url.PathEscape(name) == name
}

// ValidLabel reports whether an entry may have this label.
func ValidLabel(key, value string) bool {
	return len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) == 0
}

// ReservedLabel reports whether a label is one that marks the entries as what they are.
func ReservedLabel(key string) bool {
	return key == "argocd.argoproj.io/secret-type" || key == "x-k8s.io/cluster-manager"
}

// ParseAddress gives the URL of a member's API server. Without a port, a bare host means 6443 and a URL 443.
func ParseAddress(text string) (string, error) {
	if strings.Contains(text, "://") {
		return ParseServer(text)
	}
	endpoint, err := domain.ParseEndpoint(text)
	return "https://" + endpoint.String(), err
}

// ParseServer checks an API server's URL, which may have a path.
func ParseServer(text string) (string, error) {
	server, err := url.Parse(text)
	if err != nil || server.Scheme != "https" || server.User != nil || strings.ContainsAny(text, "?#") {
		return "", errors.New("it is not an https URL without a password or a query")
	}
	_, err = domain.ParseEndpoint(server.Host)
	return strings.TrimRight(server.String(), "/"), err
}
