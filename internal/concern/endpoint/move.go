package endpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/state"
)

// patience is how long a new endpoint may stay silent before the change counts as a mistake. A floating address needs seconds.
const patience = time.Minute

// silence is that of the endpoint which was last tried.
type silence struct {
	of    string
	since time.Time
}

// unanswered waits, and after a while blames the file if that is where the endpoint comes from. It is tried on either way.
func (n facts) unanswered(to domain.Endpoint, cause error) error {
	if key := to.String() + n.Goal(); n.silence.of != key {
		*n.silence = silence{key, time.Now()}
	}
	if time.Since(n.silence.since) > patience && n.news() && to == n.Config.Endpoint {
		return api.Blocked(concern.ChangeRefused, "control_plane_host has changed to %s, where this node's cluster does not answer: %v. It stays at %s. "+
			"Make the new one lead to the control planes, or put the old value back.", to, cause, n.Own.InUse)
	}
	return api.Wait(concern.EndpointUnreachable, "The node's cluster does not answer at its new endpoint %s yet: %v.", to, cause)
}

func (n facts) certify(hosts ...string) error {
	return n.Files().Reissue(n.Files().InPKI("apiserver.crt"), "ca", pki.WithNames(hosts...))
}

// certifyUnnamed restarts nothing, since the API server watches the file.
func (n facts) certifyUnnamed(context.Context) error { return n.certify(n.Unnamed...) }

func (n facts) move(ctx context.Context) error {
	to := n.wanted()
	live, _ := domain.ParseEndpoint(n.Cluster.Live.Cluster.Text("controlPlaneEndpoint")) // A cluster made by hand may have none.
	if from := cmp.Or(n.Record.Current, live); from != to {
		if err := n.WithAdmin(func(admin concern.Admin) error { return n.moveCluster(ctx, admin, from, to) }); err != nil {
			return err
		}
	}
	return n.follow(ctx)
}

func (n facts) moveCluster(ctx context.Context, admin concern.Admin, from, to domain.Endpoint) error {
	if !slices.Contains(n.Record.Next, to) {
		if err := concern.UpdateRecord(ctx, admin.Client, func(record *concern.Record) {
			const kept = 8
			e := &record.Endpoint
			e.Current, e.Next = cmp.Or(e.Current, from), append(e.Next[max(0, len(e.Next)+1-kept):], to)
		}); err != nil {
			return err
		}
	}
	if n.lacks(to.Host) {
		if err := n.certify(to.Host); err != nil {
			return api.Blocked(concern.ChangeRefused, "The API server's certificate cannot get the name %s: %v. With an external CA, have it issued with that name on each control plane.", to.Host, err)
		}
	}
	if err := n.prove(ctx, admin, to); err != nil {
		return n.unanswered(to, err)
	}
	return n.Exclusively(ctx, admin, concern.HasQuorum, func(ctx context.Context) error { return n.announce(ctx, admin.Client, to) })
}

// prove is nil if an endpoint leads to this cluster, and every API server that it could lead to has its name.
func (n facts) prove(ctx context.Context, admin concern.Admin, to domain.Endpoint) error {
	own, errOwn := admin.Client.ClusterID(ctx)
	there, err := admin.Client.At(to.String()).ClusterID(ctx)
	if err = cmp.Or(err, errOwn); err != nil {
		return err
	} else if there != own {
		return errors.New("another cluster answers there")
	}
	config, err := kube.LoadKubeconfig(n.Disk, paths.AdminKubeconfig)
	if err != nil {
		return err
	}
	config.ServerName = to.Host
	client, err := kube.New(n.Network, config)
	if err != nil {
		return err
	}
	defer client.Close()
	for i, server := range n.Cluster.APIServers {
		if !server.Version.IsZero() && client.At(n.Cluster.Planes[i].APIAddress).Check(ctx, "/version") != nil {
			return fmt.Errorf("the certificate of %s lacks that name", server.Node)
		}
	}
	return nil
}

// announce writes the record last, which says that the rest is done.
func (n facts) announce(ctx context.Context, client *kube.Client, to domain.Endpoint) error {
	live, record, err := concern.ReadSettings(ctx, client)
	from := record.Endpoint.Current
	if err != nil || from == to {
		return err
	}
	// kubeadm makes the certificates from these.
	names := domain.Distinct(append(live.Cluster.Texts("apiServer", "certSANs"), from.Host, to.Host))
	live.Cluster.Set(names, "apiServer", "certSANs")
	live.Cluster.Set(to.String(), "controlPlaneEndpoint")
	if err := client.StoreClusterConfiguration(ctx, live.Cluster); err != nil {
		return err
	}
	if err := client.EditClusterInfo(ctx, func(entry *kube.Entry) { entry.Server = to.String() }); err != nil {
		return err
	}
	if err := client.EditKubeProxyAccess(ctx, func(entry *kube.Entry) {
		if entry.Server == from.String() || record.Endpoint.HasLeft(entry.Server) || slices.ContainsFunc(record.Endpoint.Next, func(e domain.Endpoint) bool { return e.String() == entry.Server }) {
			entry.Server = to.String()
		}
	}); err != nil {
		return err
	}
	if err := client.ReplaceSystemPods(ctx, kube.KubeProxyPods); err != nil {
		return err
	}
	return concern.UpdateRecord(ctx, client, func(record *concern.Record) { record.Endpoint = record.Endpoint.MovedTo(to) })
}

// follow points the node's kubeconfigs at an endpoint that answers with its cluster's CA.
func (n facts) follow(ctx context.Context) error {
	to := n.wanted()
	if n.Record.HasLeft(to.String()) && !n.IsControlPlane() {
		// The file has only caught up with a move that is already past.
		return n.remember(func(e *state.Endpoints) { e.File = to })
	}
	if err := n.WithOwnAPI(func(client *kube.Client) error { return client.At(to.String()).Check(ctx, "/version") }); err != nil && !kube.Is(err, http.StatusUnauthorized) {
		return n.unanswered(to, err)
	}
	for _, path := range kubeconfigs {
		server := kube.EntryOf(n.Disk, path).Server
		ofKubelet := path == paths.KubeletKubeconfig || path == paths.BootstrapKubeconfig
		if server == "" || server == to.String() || ofKubelet && server == n.Found.APIAddress {
			continue
		}
		if ofKubelet {
			// Stopped first, so that after a kill it does not run on with the former one. The next pass starts it.
			if err := n.Halt(ctx); err != nil {
				return err
			}
		}
		if err := kube.EditKubeconfig(n.Disk, path, func(entry *kube.Entry) error { entry.Server = to.String(); return nil }); err != nil {
			return err
		}
	}
	return n.remember(func(e *state.Endpoints) {
		if e.InUse, e.Follow = to, (domain.Endpoint{}); to == n.Config.Endpoint {
			e.File = to
		}
	})
}
