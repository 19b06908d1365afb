package rejoin

import (
	"bytes"
	"context"
	"slices"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/driver/encryption"
	"kairos-kubeadm/internal/driver/kube"
)

// Blocks.
const (
	KeysDiffer api.Reason = "KeysDiffer"
)

// checkKeys keeps a control plane out that has missed a rotation, or whose cluster has been restored from before one.
// Its API server could not read the cluster's Secrets, and would write some that no other can.
func (n facts) checkKeys(ctx context.Context, cluster *kube.Client) error {
	if n.rotating(n.Node) != nil {
		// Then each has both.
		return nil
	}
	differs := func(what string) error {
		return api.Blocked(KeysDiffer, "This control plane has another %s than its cluster, as after a `rotate` that it has missed or a restore from before one. "+
			"To have it join with the cluster's, run `kairos-kubeadm reset --force` and then `kairos-kubeadm apply`.", what)
	}
	config, err := n.Disk.ReadOptional(domain.EncryptionConfig)
	if err != nil {
		return err
	} else if shared, err := cluster.EncryptionKey(ctx); err != nil {
		return err
	} else if config != nil && shared != nil && !bytes.Equal(encryption.Key(config), shared) {
		return differs("key for Secrets")
	}
	_, own, unreadable := pki.PublicKey(n.Disk.Content(n.Files().InPKI("sa.key")))
	accepted, err := cluster.SigningKeyIDs(ctx)
	if unreadable == nil && len(accepted) > 0 && !slices.Contains(accepted, own) {
		return differs("service-account key")
	}
	return err
}
