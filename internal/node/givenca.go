package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/workstation/kubeconfig"
)

func (s *step) givenCA() (ca pki.Pair, given bool) {
	if section := s.config.Security.CA; section != nil {
		return pki.Pair{Cert: []byte(section.Certificate), Key: []byte(section.Key)}, true
	}
	return ca, false
}

// checkGivenCA writes nothing, since it is asked again every few seconds for as long as it refuses.
func (s *step) checkGivenCA() error {
	ca, given := s.givenCA()
	if !given {
		return nil
	}
	if from, until := pki.Validity(ca.Cert); time.Now().Before(from) || time.Now().After(until) {
		return api.Wait(plan.ClockImplausible, "By this machine's clock, security.ca is not valid: it lasts from %s to %s. Set the clock, or give a CA that is valid.",
			from.UTC().Format(time.DateOnly), until.UTC().Format(time.DateOnly))
	}
	err := s.files().CheckRoomForCA(ca)
	if errors.Is(err, nodefiles.ErrOtherCA) {
		return api.Blocked(plan.CAMismatch, "%s holds another CA than security.ca, so no cluster is founded. Move ca.crt and ca.key away, or take security.ca out.",
			s.files().Layout.CertificatesDir)
	}
	return err
}

// placeGivenCA puts security.ca where kubeadm init will find it. It runs under the intent, so the files count as our own.
func (s *step) placeGivenCA() error {
	if ca, given := s.givenCA(); given {
		return s.files().PlaceCA(ca)
	}
	return nil
}

// Issuer is this control plane's cluster, with the CA that signs its users' certificates.
func (n *Node) Issuer(ctx context.Context) (kubeconfig.Cluster, error) {
	s := n.look(ctx, n.ReadDesired())
	if !s.Joined() || s.Disk.ControlPlane != machine.Yes {
		return kubeconfig.Cluster{}, errors.New("this machine is not a control plane of a cluster; run this on one, or give --secrets the file that generate made")
	}
	if s.config.Endpoint.Host == "" {
		return kubeconfig.Cluster{}, errors.New("this node has no good cloud-config to take the endpoint from; see `kairos-kubeadm status`")
	}
	ca, err := s.files().CA()
	if err != nil {
		return kubeconfig.Cluster{}, fmt.Errorf("%w; if the CA is external, have it issue the certificate", err)
	}
	name := cmp.Or(s.config.Kubeadm.Cluster.Text("clusterName"), s.config.Endpoint.Host)
	return kubeconfig.Cluster{Name: name, Endpoint: s.config.Endpoint, CA: ca}, nil
}
