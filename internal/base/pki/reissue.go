package pki

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"
)

// CALifetime is kubeadm's.
const CALifetime = 10 * 365 * 24 * time.Hour

// Reissue signs the first certificate in content anew, after change. Its key and its names stay, and so does whatever else
// content holds. It returns content itself if change reports that it has changed nothing.
func Reissue(ca Pair, content []byte, change func(*x509.Certificate) bool) ([]byte, error) {
	signer, err := tls.X509KeyPair(ca.Cert, ca.Key)
	if err != nil {
		return nil, fmt.Errorf("load the CA: %w", err)
	}
	var whole []byte
	var done bool
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == cert.CertificateBlockType && !done {
			template, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return nil, err
			} else if !change(template) {
				return content, nil
			} else if err := template.CheckSignatureFrom(signer.Leaf); err != nil {
				return nil, fmt.Errorf("the certificate is of another CA: %w", err)
			}
			template.SerialNumber, done = nil, true
			if block.Bytes, err = x509.CreateCertificate(rand.Reader, template, signer.Leaf, template.PublicKey, signer.PrivateKey); err != nil {
				return nil, err
			}
		}
		whole = append(whole, pem.EncodeToMemory(block)...)
	}
	if !done {
		return nil, errors.New("there is no certificate")
	}
	return whole, nil
}

// WithNames is a change that adds hosts to a certificate's names.
func WithNames(hosts ...string) func(*x509.Certificate) bool {
	return func(c *x509.Certificate) (changed bool) {
		for _, host := range hosts {
			if c.VerifyHostname(host) == nil {
				continue
			} else if changed = true; net.ParseIP(host) != nil {
				c.IPAddresses = append(c.IPAddresses, net.ParseIP(host))
			} else {
				c.DNSNames = append(c.DNSNames, host)
			}
		}
		return changed
	}
}

// Names reports whether the first certificate in a bundle is good for a host.
func Names(bundle []byte, host string) bool {
	certificates, err := parseBundle(bundle)
	return err == nil && certificates[0].VerifyHostname(host) == nil
}

// backdating allows for a machine that keeps local time in its clock, and may be most of a day behind.
const backdating = 48 * time.Hour

// ValidSince is a change that has a certificate from the future begin before now. Its end stays, so it holds whichever clock was right.
func ValidSince(now time.Time) func(*x509.Certificate) bool {
	return func(c *x509.Certificate) bool {
		future := c.NotBefore.After(now)
		c.NotBefore = now.Add(-backdating)
		return future
	}
}

// OwnRoot reports whether a bundle is one CA that has signed itself. Any other is for its issuer to extend.
func OwnRoot(bundle []byte) bool {
	certificates, err := parseBundle(bundle)
	return err == nil && len(certificates) == 1 && certificates[0].CheckSignatureFrom(certificates[0]) == nil
}

// Aged reports whether a CA has less than a third of its life left. One that has been extended counts as lasting for lifetime.
func Aged(ca []byte, now time.Time, lifetime time.Duration) bool {
	from, until := Validity(ca)
	return !until.IsZero() && until.Sub(now) < min(until.Sub(from), lifetime)/3
}

// Extended is an aged CA's certificate with lifetime ahead of it. Its key and its start stay, so its pin and all that it has issued hold.
func Extended(ca Pair, now time.Time, lifetime time.Duration) ([]byte, error) {
	return Reissue(ca, ca.Cert, func(c *x509.Certificate) bool {
		c.NotAfter = now.Add(lifetime)
		return OwnRoot(ca.Cert) && Aged(ca.Cert, now, lifetime)
	})
}

// Valid reports whether the first certificate in a bundle is, at a time.
func Valid(bundle []byte, at time.Time) bool {
	from, until := Validity(bundle)
	return !at.Before(from) && at.Before(until)
}

// Outlasts reports whether ca is the same CA as other, and should take its place: it is valid, and other is not or has far less time left.
// It needs no trusted source, since only other's key can have signed it.
func Outlasts(ca, other []byte, now time.Time) bool {
	_, until := Validity(ca)
	_, otherUntil := Validity(other)
	longer := Valid(ca, now) && (!Valid(other, now) || until.Sub(now)/2 > otherUntil.Sub(now))
	return longer && OwnRoot(ca) && OwnRoot(other) && slices.Equal(Pins(ca), Pins(other)) && Subject(ca).String() == Subject(other).String()
}
