package site

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"kairos-kubeadm/internal/concern"
)

// trustStore is how one family of distributions takes further CAs.
type trustStore struct{ sign, anchors, update, bundle string }

var trustStores = []trustStore{
	{"/etc/pki/ca-trust", "/etc/pki/ca-trust/source/anchors", "update-ca-trust", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"},
	{"/etc/pki/trust", "/etc/pki/trust/anchors", "update-ca-certificates", "/etc/ssl/ca-bundle.pem"},
	{"/etc/ca-certificates.conf", "/usr/local/share/ca-certificates", "update-ca-certificates", "/etc/ssl/certs/ca-certificates.crt"},
}

// Trust keeps the CAs in bundles among the system's.
func (m Machine) Trust(bundles []string) []concern.Step {
	i := slices.IndexFunc(trustStores, func(store trustStore) bool { return m.exists(store.sign) })
	if i < 0 && len(bundles) == 0 {
		return nil
	} else if i < 0 {
		return []concern.Step{{Name: "trust ca_certs", Apply: func(context.Context) error { return errors.New("the image has no ca-certificates package") }}}
	}
	store, wanted := trustStores[i], map[string][]byte{}
	trusted, missing := m.Disk.Content(store.bundle), false
	// One to a file, as update-ca-certificates needs.
	for block, rest := pem.Decode([]byte(strings.Join(bundles, "\n"))); block != nil; block, rest = pem.Decode(rest) {
		certificate := pem.EncodeToMemory(block)
		wanted[filepath.Join(store.anchors, fmt.Sprintf("%s%d.crt", prefix, len(wanted)+1))] = certificate
		// A new image brings a bundle of its own.
		missing = missing || !bytes.Contains(trusted, certificate)
	}
	// The mark outlives a power cut between a removal and the update.
	mark := filepath.Join(store.anchors, "."+prefix+"pending")
	changes := m.files(wanted, 0o644, m.Disk.Glob(filepath.Join(store.anchors, prefix+"*.crt")))
	if len(changes) == 0 && !missing && !m.exists(mark) {
		return nil
	}
	return []concern.Step{{Name: "update the system's trusted CAs", Apply: func(ctx context.Context) error {
		if err := m.Disk.Write(mark, nil, 0o644); err != nil {
			return err
		}
		if err := concern.ApplySteps(ctx, changes); err != nil {
			return err
		}
		var args []string
		if strings.HasPrefix(store.anchors, "/usr/local") {
			// Otherwise Debian's leaves the bundle alone when certificates have only gone.
			args = []string{"--fresh"}
		}
		if _, err := m.Run(ctx, store.update, args...); err != nil {
			return err
		}
		return m.Disk.Remove(mark)
	}}}
}
