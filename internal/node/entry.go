package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/plan"
)

// joinAPIGroups are what a join uses beyond the core group. An API server lists them a moment after it starts.
var joinAPIGroups = []string{"certificates.k8s.io/v1", "coordination.k8s.io/v1", "rbac.authorization.k8s.io/v1"}

// door is the way into a cluster that has proved itself.
type door struct {
	// api has the rights of the bootstrap token.
	client *kube.Client
	config *rest.Config
	// standIn is the peer that it leads through, when the endpoint is this machine.
	standIn string
}

// findDoor tries the endpoint, and then the peers. The door is nil unless it is ours.
func (s *step) findDoor(ctx context.Context) (*door, discovery.Result, []plan.PeerDoor) {
	entrance, result := s.knock(ctx, "")
	if entrance != nil || result.Door != discovery.DoorSilent && s.State.Intent == nil || !s.config.Role.IsControlPlane() {
		return entrance, result, nil
	}
	peers := s.askPeers(ctx)
	if peer := s.standIn(ctx, peers); peer != "" {
		entrance, result = s.knock(ctx, peer)
	}
	return entrance, result, peers
}

// knock probes the cluster as this node's JoinConfiguration would find it, or at standIn if that is given.
func (s *step) knock(ctx context.Context, standIn string) (*door, discovery.Result) {
	documents, err := render.Node(render.AsControlPlane(s.config), s.Version)
	if err != nil {
		return nil, discovery.Result{Err: err}
	}
	join := documents.Join
	token := join.Text("discovery", "bootstrapToken", "token")
	config := &rest.Config{}
	result := discovery.Result{Door: discovery.DoorOurs}
	if file := join.Text("discovery", "file", "kubeConfigPath"); file != "" && s.config.Role != domain.RoleInit {
		// The operator vouches for this file, so there is nothing to prove.
		if config, err = discovery.FromFile(ctx, s.machine, file); err != nil {
			return nil, discovery.Result{Err: err}
		}
	} else {
		address := cmp.Or(standIn, join.Text("discovery", "bootstrapToken", "apiServerEndpoint"), s.config.Endpoint.String())
		token = cmp.Or(token, s.config.Token.BootstrapToken())
		if result = discovery.Probe(ctx, s.machine.Network, address, token, join.Texts("discovery", "bootstrapToken", "caCertHashes")); result.Door != discovery.DoorOurs {
			return nil, result
		}
		config.Host, config.CAData = "https://"+address, result.CA
	}
	config.BearerToken = cmp.Or(config.BearerToken, join.Text("discovery", "tlsBootstrapToken"), token)
	client, err := kube.New(s.machine.Network, config)
	if err != nil {
		return nil, discovery.Result{Err: err}
	}
	return &door{client, config, standIn}, result
}

func (s *step) observeEntry(ctx context.Context) {
	entrance, result, peers := s.findDoor(ctx)
	s.Entry = plan.Entry{Door: result.Door, Error: errorText(result.Err), Peers: peers, OwnAddress: s.machine.HasAddress(s.config.Endpoint.Host)}
	s.sawOurCluster = s.sawOurCluster || entrance != nil
	if s.sawOurCluster && result.Door == discovery.DoorSilent {
		s.Entry.Peers = append(peers, plan.PeerDoor{Address: s.config.Endpoint.String(), Door: discovery.DoorBusy, Error: "it answered earlier in this boot"})
	}
	if result.Door != discovery.DoorSilent || slices.ContainsFunc(peers, func(peer plan.PeerDoor) bool { return peer.Door != discovery.DoorSilent }) {
		s.silentSince = time.Time{}
	} else {
		s.silentSince = cmp.Or(s.silentSince, time.Now())
		s.Entry.SilentFor = time.Since(s.silentSince)
	}
	if entrance == nil {
		return
	}
	defer entrance.client.Close()
	err := s.observeBehindDoor(ctx, entrance.client)
	if kube.Is(err, http.StatusUnauthorized) {
		s.Entry.Door = discovery.DoorForeign
	}
	s.Entry.Missing = errorText(err)
}

// observeBehindDoor returns what a join would still fail on.
func (s *step) observeBehindDoor(ctx context.Context, client *kube.Client) error {
	for _, group := range joinAPIGroups {
		if err := client.Check(ctx, "/apis/"+group); err != nil {
			return fmt.Errorf("the API group %s is not served: %w", group, err)
		}
	}
	cluster, err := client.ClusterConfiguration(ctx)
	if err != nil {
		return err
	}
	if s.Entry.Kubelet, err = client.KubeletConfiguration(ctx); err != nil {
		return err
	}
	record, err := readRecord(ctx, client)
	if err != nil {
		return err
	}
	if s.Entry.Namesake, err = s.observeMachine(ctx, client, s.name()); err != nil {
		return err
	}
	s.Entry.Version = kube.VersionIn(cluster)
	s.Entry.OldestAPIServer = cmp.Or(record.OldestAPIServer, s.Entry.Version)
	if s.config.Role.IsControlPlane() {
		_, err = s.downloadCertificates(ctx, client)
	}
	return err
}

// downloadCertificates fetches the cluster's CAs and keys, by kubeadm's names for them.
func (s *step) downloadCertificates(ctx context.Context, client *kube.Client) (map[string][]byte, error) {
	uploaded, err := client.UploadedCertificates(ctx)
	if err != nil && !kube.Is(err, http.StatusForbidden) {
		return nil, err
	}
	if uploaded.Files == nil {
		return nil, errors.New("no control plane has uploaded the certificates yet")
	}
	files, err := pki.Decrypt(uploaded.Files, s.config.CertificateKey())
	if err != nil {
		return nil, fmt.Errorf("%w; give this node the security.controlPlaneSecret that the other control planes have", err)
	}
	return files, nil
}
