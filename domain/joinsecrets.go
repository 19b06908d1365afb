package domain

import "slices"

// Security is the `security` section of `config`.
type Security struct {
	// ControlPlaneSecret is held by control planes only. It may be empty.
	ControlPlaneSecret Token `json:"controlPlaneSecret,omitempty"`
	// CAHashes pin the cluster's CA, each as "sha256:…".
	CAHashes []string `json:"caHashes,omitempty"`
	// CA is nil where kubeadm makes its own. If it is set, CAHashes has its hash.
	CA *CA `json:"ca,omitempty"`
}

// CA is the certificate authority to found a cluster with, as PEM.
type CA struct {
	Certificate string `json:"certificate"`
	Key         Token  `json:"key"`
}

// Redacted returns a copy that is safe to show.
func (s Security) Redacted() Security {
	if s.ControlPlaneSecret != "" {
		s.ControlPlaneSecret = "REDACTED"
	}
	if s.CA != nil {
		s.CA = &CA{Certificate: s.CA.Certificate, Key: "REDACTED"}
	}
	return s
}

// Contradicts reports whether the section brings a CA, and a cluster whose CAs have these hashes has another.
func (s Security) Contradicts(hashes []string) bool {
	return s.CA != nil && len(hashes) > 0 && !slices.ContainsFunc(s.CAHashes, func(hash string) bool { return slices.Contains(hashes, hash) })
}

// CertificateKey encrypts the uploaded CA keys. Without a control-plane secret
// it derives from the token, as in provider-kubeadm, so any worker can work it out.
func (c ClusterContext) CertificateKey() string {
	if secret := c.Security.ControlPlaneSecret; secret != "" {
		return hexSHA256("kairos-kubeadm certificate key\n" + string(secret))
	}
	return c.Token.CertificateKey()
}

// CertificateKeyID names the certificate key without giving it away.
func (c ClusterContext) CertificateKeyID() string {
	return hexSHA256("kairos-kubeadm key id\n" + c.CertificateKey())[:16]
}

// ID is the public half of the bootstrap token.
func (t Token) ID() string { return t.BootstrapToken()[:6] }

// FileSecrets are new ones for a cloud-config. What is empty stays as it is.
type FileSecrets struct {
	Token Token `json:"token,omitempty"`
	// ControlPlaneSecret and CA are for control planes. CA goes only into a file that has one.
	ControlPlaneSecret Token  `json:"controlPlaneSecret,omitempty"`
	CA                 *CA    `json:"ca,omitempty"`
	CAHash             string `json:"caHash,omitempty"`
}
