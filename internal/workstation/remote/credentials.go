// Package remote is a workstation's way to the node API of a site's machines.
package remote

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/pki"
)

// Credentials are one user's for one cluster.
type Credentials struct {
	// CA has each that a machine may be of.
	CA []byte
	// Hosts may lead to a control plane.
	Hosts []string
	// certificates are offered to a machine, which takes the first of a CA that it trusts.
	certificates func() ([]tls.Certificate, error)
}

// Issued are credentials with a certificate, as a kubeconfig has one.
func Issued(ca []byte, own pki.Pair) (Credentials, error) {
	certificate, err := tls.X509KeyPair(own.Cert, own.Key)
	if err != nil || len(pki.Pins(ca)) == 0 {
		return Credentials{}, errors.New("it has no CA and client certificate, and the node API takes no token; `kairos-kubeadm kubeconfig` issues one that has")
	}
	return Credentials{CA: ca, certificates: func() ([]tls.Certificate, error) { return []tls.Certificate{certificate}, nil }}, nil
}

// Administrator are credentials for whoever has the CAs' keys. The certificates stay in memory. One with no key only vouches for machines.
func Administrator(user string, cas ...pki.Pair) (c Credentials, err error) {
	for _, ca := range cas {
		if ca.Key == nil {
			c.CA = pki.Joined(c.CA, ca.Cert)
		}
	}
	cas = slices.DeleteFunc(slices.Clone(cas), func(ca pki.Pair) bool { return ca.Key == nil })
	for i := range cas {
		// A secrets file keeps the certificate that the cluster has since extended.
		if cas[i].Cert, err = pki.Extended(cas[i], time.Now(), pki.CALifetime); err != nil {
			return c, err
		}
		c.CA = pki.Joined(c.CA, cas[i].Cert)
	}
	c.certificates = func() (all []tls.Certificate, err error) {
		for _, ca := range cas {
			// Two days, for a machine that keeps local time in its clock.
			pair, err := pki.ClientUntil(ca, time.Now().Add(48*time.Hour), user, api.AdminGroup)
			certificate, errPair := tls.X509KeyPair(pair.Cert, pair.Key)
			if err := errors.Join(err, errPair); err != nil {
				return nil, err
			}
			all = append(all, certificate)
		}
		return all, nil
	}
	return c, nil
}

// tlsFor accepts only the machine that is meant, as far as its name is known. Any node can get a kubelet's certificate
// in any name, so what takes a control plane's secrets must show an API server's.
func (c Credentials) tlsFor(name string, controlPlane bool) (*tls.Config, error) {
	certificates, err := c.certificates()
	// The check below takes the place of the usual one, since a kubelet's certificate names no host.
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: certificates, InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		if err := pki.VerifyChain(state.PeerCertificates, c.CA); err != nil {
			return fmt.Errorf("%w; after `rotate`, use the new secrets or a new kubeconfig", err)
		}
		shown := state.PeerCertificates[0]
		isAPIServer := shown.Subject.CommonName == "kube-apiserver" && (name == "" || shown.VerifyHostname(name) == nil)
		isKubelet := slices.Contains(shown.Subject.Organization, "system:nodes") && (name == "" || shown.Subject.CommonName == "system:node:"+name)
		if isKubelet && controlPlane {
			return errors.New("it shows only a kubelet's certificate, and this is for a control plane")
		} else if !isAPIServer && !isKubelet {
			return fmt.Errorf("another machine answers, with the certificate of %q", api.Printable(shown.Subject.CommonName))
		}
		return nil
	}}, err
}
