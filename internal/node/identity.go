package node

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/etcd"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/nodefiles"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
)

const (
	// disowned lies among etcd's data, so that it goes when the right data comes back.
	disowned = "not-this-cluster"
	// noNamespace stands for the ID of a cluster that lacks kube-system, which cannot be deleted from ours.
	noNamespace = "none"

	// identityChecked spares the API server, and its audit log, a request for each of keepalived's checks.
	identityChecked = paths.Run + "/identity-checked"
	identityLasts   = 15 * time.Second
)

// observeEtcdData looks into the data of a node that has an etcd manifest.
func (s *Node) observeEtcdData(disk *plan.Disk, files nodefiles.Files) {
	pod, err := staticpod.Read(s.machine.Disk, paths.Manifests, part.Etcd)
	if err != nil || disk.EtcdData != machine.Yes {
		return
	}
	disk.EtcdVersion = pod.Version()
	log := filepath.Join(files.EtcdData(), "wal")
	if moved := pod.EtcdSetting("wal-dir"); moved != "" || pod.EtcdSetting("config-file") != "" {
		log = pod.OnHost(moved)
	}
	disk.EtcdMissing = etcd.Missing(s.machine.Disk, files.EtcdData(), log)
	disk.EtcdUnborn = log != "" && etcd.Unborn(s.machine.Disk, log)
	disk.EtcdDisowned = s.machine.Disk.Exists(filepath.Join(files.EtcdData(), disowned)) == machine.Yes
}

// servedCluster is the ID of the cluster that this node's own API server answers for. It is "" if the node's credentials
// cannot tell. They are the controller manager's, since in an empty cluster the administrator has no rights.
func (s *Node) servedCluster(ctx context.Context) (string, error) {
	pod, err := staticpod.Read(s.machine.Disk, paths.Manifests, part.APIServer)
	if err != nil {
		return "", err
	}
	client, err := kube.FromKubeconfig(s.machine, paths.Kubernetes+"/controller-manager.conf")
	if address := pod.Annotations[kube.APIAddressAnnotation]; err == nil && address != "" {
		defer client.Close()
		client = client.At(address)
	} else {
		return "", nil
	}
	id, err := client.ClusterID(ctx)
	switch {
	case kube.Is(err, http.StatusNotFound):
		return noNamespace, nil
	case kube.Is(err, http.StatusUnauthorized, http.StatusForbidden):
		return "", nil
	}
	return id, err
}

func (s *Node) checkOwnCluster(ctx context.Context, member *state.Member) error {
	if member == nil || member.ClusterID == "" {
		return nil
	}
	served, err := s.servedCluster(ctx)
	if served != "" && served != member.ClusterID {
		return fmt.Errorf("the API server answers for the cluster %s, and this node belongs to %s", served, member.ClusterID)
	}
	return err
}

func (s *step) recordCluster(context.Context) error {
	if s.Member.ClusterID == noNamespace {
		return errors.New("the cluster has no namespace kube-system")
	}
	return s.remember(func(stored *state.State) { stored.Member.ClusterID = s.Member.ClusterID })
}

// holdKubelet leaves an etcd running whose files are gone, since it may hold the last copy. Another cluster must take no writes.
func (s *step) holdKubelet(ctx context.Context) error {
	other := s.ServesAnotherCluster()
	if other {
		s.log.Errorf("This node's API server answers for the cluster %s, and the node belongs to %s.", s.Member.ClusterID, s.State.Member.ClusterID)
		if err := s.machine.Disk.Write(filepath.Join(s.files().EtcdData(), disowned), []byte(s.Member.ClusterID+"\n"), 0o600); err != nil {
			return err
		}
	}
	if err := s.units().Stop(ctx, systemd.Kubelet); err != nil || !other {
		return err
	}
	for _, component := range part.StaticPods[:2] {
		run, err := s.container(ctx, component)
		if err == nil && run.Running {
			err = s.runtime().Kill(ctx, run.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// CheckAPIServer is nil if this node's API server is ready and serves the node's own cluster, and so may hold the floating address.
func (s *Node) CheckAPIServer(ctx context.Context) error {
	if err := s.checkStaticPod(ctx, part.APIServer); err != nil {
		// Other data can only come in while it is not ready.
		_ = s.machine.Disk.RemoveAll(identityChecked)
		return err
	}
	if info, err := s.machine.Disk.Stat(identityChecked); err == nil && time.Since(info.ModTime()).Abs() < identityLasts {
		return nil
	}
	// A state that cannot be read names no cluster, and must not cost the cluster its address.
	stored, _ := state.File.Load(s.machine.Disk)
	if err := s.checkOwnCluster(ctx, stored.Member); err != nil {
		return err
	}
	_ = s.machine.Disk.Overwrite(identityChecked, nil, 0o600) // Without it, the next check asks again.
	return nil
}
