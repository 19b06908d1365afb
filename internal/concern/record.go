package concern

import (
	"context"
	"net/http"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/internal/store"
)

// Record is what control planes publish for all nodes. It is zero until they have.
type Record struct {
	// OldestAPIServer is the newest version that any kubelet may run.
	OldestAPIServer domain.Version `json:"oldestAPIServer,omitzero"`
	// Addons is the version whose CoreDNS and kube-proxy are installed.
	Addons   domain.Version   `json:"addons,omitzero"`
	Settings settings.History `json:"settings"`
	Join     state.JoinRecord `json:"join,omitzero"`
	// Encrypting says that every API server has had the key for Secrets, so ciphertext may be written.
	Encrypting bool                 `json:"encrypting,omitempty"`
	Lineage    state.Lineage        `json:"lineage,omitempty"`
	Endpoint   state.EndpointRecord `json:"endpoint,omitzero"`
	// Retired are the machines that were removed for being dead, and may come back. It has true for a control plane.
	Retired map[string]bool `json:"retired,omitempty"`
	// Bridges are, as PEM, each CA that `rotate` has made, signed by the one before. The newest is first.
	Bridges string `json:"bridges,omitempty"`
}

var recordLedger = store.Ledger[Record]{Name: "kairos-kubeadm"}

// ReadRecord returns what the control planes have published. It is zero until they have, when a node also lacks the right to read it.
func ReadRecord(ctx context.Context, client *kube.Client) (Record, error) {
	page, err := recordLedger.Open(ctx, client)
	if kube.Is(err, http.StatusForbidden) {
		return Record{}, nil
	}
	return page.Value, err
}

// UpdateRecord fails if another node wrote in between.
func UpdateRecord(ctx context.Context, client *kube.Client, change func(*Record)) error {
	page, err := recordLedger.Open(ctx, client)
	if err == nil && !page.Exists() {
		// A worker may not read other Nodes, and so cannot tell by itself when its turn has come.
		err = client.LetNodesRead(ctx, recordLedger.Name)
	}
	if err != nil {
		return err
	}
	change(&page.Value)
	return page.Save(ctx)
}

// ReadSettings returns the cluster's, and its record.
func ReadSettings(ctx context.Context, client *kube.Client) (live settings.Shared, record Record, err error) {
	// The record first: it is written last, so the settings are at least as new as it says.
	if record, err = ReadRecord(ctx, client); err != nil {
		return live, record, err
	}
	if live.Cluster, err = client.ClusterConfiguration(ctx); err != nil {
		return live, record, err
	}
	if live.Kubelet, err = client.KubeletConfiguration(ctx); err != nil {
		return live, record, err
	}
	live.KubeProxy, err = client.KubeProxyConfiguration(ctx)
	return live, record, err
}
