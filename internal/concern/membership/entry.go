package membership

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
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/driver/discovery"
	"kairos-kubeadm/internal/driver/kube"
)

// PeerDoor is what a probe of one peer found.
type PeerDoor struct {
	Address string
	Door    discovery.Door
	Error   string
}

// Entry is what a node outside the cluster can see of it.
type Entry struct {
	Door  discovery.Door
	Error string
	// SilentFor is how long every probe, of the peers too, has found discovery.DoorSilent.
	SilentFor time.Duration
	// OwnAddress says that the endpoint is this machine, so that waiting for it tells nothing.
	OwnAddress bool
	// Peers are the other control planes, asked when the endpoint is silent.
	Peers []PeerDoor
	// Namesake is the Node that already has this node's name, if any.
	Namesake Machine
	// Missing is what a join still lacks behind discovery.DoorOurs.
	Missing string
	// Kubelet is the configuration that the cluster gives its kubelets.
	Kubelet domain.Document
	// Version is the cluster's; OldestAPIServer is lower during an upgrade.
	Version, OldestAPIServer domain.Version
}

// joinAPIGroups are what a join uses beyond the core group. An API server lists them a moment after it starts.
var joinAPIGroups = []string{"certificates.k8s.io/v1", "coordination.k8s.io/v1", "rbac.authorization.k8s.io/v1"}

// door is the way into a cluster that has proved itself.
type door struct {
	// client has the rights of the bootstrap token.
	client *kube.Client
	config *rest.Config
	// standIn is the peer that it leads through, when the endpoint is this machine.
	standIn string
}

// findDoor tries the endpoint, and then the peers. The door is nil unless it is ours.
func (n *facts) findDoor(ctx context.Context) (*door, discovery.Result, []PeerDoor) {
	entrance, result := n.knock(ctx, "")
	if entrance != nil || result.Door != discovery.DoorSilent && n.State.Intent == nil || !n.Config.Role.IsControlPlane() {
		return entrance, result, nil
	}
	peers := n.askPeers(ctx)
	if peer := n.standIn(ctx, peers); peer != "" {
		entrance, result = n.knock(ctx, peer)
	}
	return entrance, result, peers
}

// knock probes the cluster as this node's JoinConfiguration would find it, or at standIn if that is given.
func (n *facts) knock(ctx context.Context, standIn string) (*door, discovery.Result) {
	as := render.AsControlPlane(n.Config)
	if n.Joined() {
		as.Endpoint = n.Endpoint()
	}
	documents, err := render.Node(as, n.Version)
	if err != nil {
		return nil, discovery.Result{Err: err}
	}
	join := documents.Join
	config := &rest.Config{}
	result := discovery.Result{Door: discovery.DoorOurs}
	if file := join.Text("discovery", "file", "kubeConfigPath"); file != "" && n.Config.Role != domain.RoleInit {
		// The operator vouches for this file, so there is nothing to prove.
		if config, err = discovery.FromFile(ctx, n.Machine, file); err != nil {
			return nil, discovery.Result{Err: err}
		}
	} else {
		address := cmp.Or(standIn, join.Text("discovery", "bootstrapToken", "apiServerEndpoint"), as.Endpoint.String())
		token := cmp.Or(join.Text("discovery", "bootstrapToken", "token"), n.Config.Token.BootstrapToken())
		if result = discovery.Probe(ctx, n.Network, address, token, join.Texts("discovery", "bootstrapToken", "caCertHashes")); result.Door != discovery.DoorOurs {
			return nil, result
		}
		config.Host, config.CAData = "https://"+address, result.CA
	}
	config.BearerToken = cmp.Or(config.BearerToken, n.kubeletToken(join))
	client, err := kube.New(n.Network, config)
	if err != nil {
		return nil, discovery.Result{Err: err}
	}
	return &door{client, config, standIn}, result
}

func (n *facts) observeEntry(ctx context.Context) {
	entrance, result, peers := n.findDoor(ctx)
	n.Entry = Entry{Door: result.Door, Error: concern.ErrorText(result.Err), Peers: peers, OwnAddress: n.HasAddress(n.Config.Endpoint.Host)}
	n.room.sawOurCluster = n.room.sawOurCluster || entrance != nil
	if n.room.sawOurCluster && result.Door == discovery.DoorSilent {
		n.Entry.Peers = append(peers, PeerDoor{Address: n.Config.Endpoint.String(), Door: discovery.DoorBusy, Error: "it answered earlier in this boot"})
	}
	if result.Door != discovery.DoorSilent || slices.ContainsFunc(peers, func(peer PeerDoor) bool { return peer.Door != discovery.DoorSilent }) {
		n.room.silentSince = time.Time{}
	} else {
		n.room.silentSince = cmp.Or(n.room.silentSince, time.Now())
		n.Entry.SilentFor = time.Since(n.room.silentSince)
	}
	if entrance == nil {
		return
	}
	defer entrance.client.Close()
	err := n.observeBehindDoor(ctx, entrance.client)
	if kube.Is(err, http.StatusUnauthorized) {
		n.Entry.Door = discovery.DoorForeign
	}
	n.Entry.Missing = concern.ErrorText(err)
}

// observeBehindDoor returns what a join would still fail on.
func (n *facts) observeBehindDoor(ctx context.Context, client *kube.Client) error {
	for _, group := range joinAPIGroups {
		if err := client.Check(ctx, "/apis/"+group); err != nil {
			return fmt.Errorf("the API group %s is not served: %w", group, err)
		}
	}
	cluster, err := client.ClusterConfiguration(ctx)
	if err != nil {
		return err
	}
	if n.Entry.Kubelet, err = client.KubeletConfiguration(ctx); err != nil {
		return err
	}
	record, err := concern.ReadRecord(ctx, client)
	if err != nil {
		return err
	}
	if n.Entry.Namesake, err = n.observeMachine(ctx, client, n.Name()); err != nil {
		return err
	}
	n.Entry.Version = kube.VersionIn(cluster)
	n.Entry.OldestAPIServer = cmp.Or(record.OldestAPIServer, n.Entry.Version)
	if n.Config.Role.IsControlPlane() {
		_, err = n.downloadCertificates(ctx, client)
	}
	return err
}

// downloadCertificates fetches the cluster's CAs and keys, by kubeadm's names for them.
func (n *facts) downloadCertificates(ctx context.Context, client *kube.Client) (map[string][]byte, error) {
	uploaded, err := client.UploadedCertificates(ctx)
	if err != nil && !kube.Is(err, http.StatusForbidden) {
		return nil, err
	}
	if uploaded.Files == nil {
		return nil, errors.New("no control plane has uploaded the certificates yet")
	}
	files, err := pki.Decrypt(uploaded.Files, n.Config.CertificateKey())
	if err != nil {
		return nil, fmt.Errorf("%w; give this node the security.controlPlaneSecret that the other control planes have", err)
	}
	return files, nil
}

// Knock says what answers at the endpoint, and what the cluster gives its kubelets.
func Knock(ctx context.Context, n *concern.Node) Entry {
	entrance, result := (&facts{Node: n}).knock(ctx, "")
	entry := Entry{Door: result.Door, Error: concern.ErrorText(result.Err)}
	if entrance != nil {
		defer entrance.client.Close()
		entry.Kubelet, _ = entrance.client.KubeletConfiguration(ctx) // The caller has the file's.
	}
	return entry
}

// Probe is a knock that asks nothing more.
func Probe(ctx context.Context, n *concern.Node) discovery.Result {
	_, result := (&facts{Node: n}).knock(ctx, "")
	return result
}

// JoinerClient has the rights of the token at this node's cluster, for a machine that is out to join it.
func JoinerClient(ctx context.Context, n *concern.Node) (*kube.Client, error) {
	entrance, result := (&facts{Node: n}).knock(ctx, "")
	if entrance == nil {
		return nil, result.Err
	}
	return entrance.client, nil
}

// Joining reports whether a machine is out to join a cluster. One that may found it is not, until its join has begun.
func Joining(n *concern.Node) bool {
	role := n.Config.Role
	if n.State.Intent != nil {
		role = n.State.Intent.Cluster.Role
	}
	return n.Configured() && !n.Joined() && n.State.Restore == nil && (role != domain.RoleInit || n.Config.NeverFound)
}
