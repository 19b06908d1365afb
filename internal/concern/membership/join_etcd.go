package membership

import (
	"context"
	"errors"

	"k8s.io/client-go/rest"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/machine"
)

// joinerAccess lets a machine that is no member yet take the Lease and check etcd.
// It has the right to the CA keys, so it issues itself certificates that never touch the disk.
func (n *facts) joinerAccess(ctx context.Context, entrance *door, cluster domain.Document) (concern.Admin, error) {
	files, err := n.downloadCertificates(ctx, entrance.client)
	if err != nil {
		return concern.Admin{}, err
	}
	layout := concern.LayoutIn(cluster)
	if files["ca.key"] == nil {
		// With an external CA, the operator has put this node's certificates in place.
		return n.DiskAccess(layout, "")
	}
	user := "kairos-kubeadm:" + n.Name()
	pair, err := pki.Client(pki.Pair{Cert: files["ca.crt"], Key: files["ca.key"]}, user, "system:masters")
	if err != nil {
		return concern.Admin{}, err
	}
	admin := concern.Admin{Machine: n.Machine}
	if layout.EtcdDir != "" {
		admin.EtcdCA = files["etcd-ca.crt"]
		if admin.EtcdClient, err = pki.Client(pki.Pair{Cert: admin.EtcdCA, Key: files["etcd-ca.key"]}, user); err != nil {
			return concern.Admin{}, err
		}
	}
	admin.Client, err = kube.New(n.Network, &rest.Config{
		Host:            entrance.config.Host,
		TLSClientConfig: rest.TLSClientConfig{CAData: files["ca.crt"], CertData: pair.Cert, KeyData: pair.Key},
	})
	return admin, err
}

// tidyEtcd removes the learners of joins that died, since etcd admits one at a time. A learner has no vote and no
// data of its own, and its join no longer holds the Lease. It reports whether this node's own data has lost its member.
func (n *facts) tidyEtcd(ctx context.Context, admin concern.Admin, keepOwnLearner bool) (startOver bool, err error) {
	if admin.EtcdCA == nil {
		return false, nil
	}
	view, err := admin.View(ctx)
	if err != nil {
		return false, err
	}
	startOver = n.Found.EtcdData == machine.Yes
	for _, member := range view.Members {
		if member.Learner && (!n.IsOwn(member) || !keepOwnLearner) {
			n.Log.Infof("Removing the etcd learner at %s, whose join has stopped.", member.Host)
			err = errors.Join(err, view.Etcd.Remove(ctx, member.ID))
		} else if n.IsOwn(member) {
			startOver = false
		}
	}
	return startOver, err
}
