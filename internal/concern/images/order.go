package images

import (
	"context"
	"path"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/builtin"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/driver/containerd"
	"kairos-kubeadm/internal/driver/kubeadm"
)

// laterImages are kubeadm's images that a role can enter a cluster without. Any other might be a static pod's.
var laterImages = map[domain.Role][]string{
	domain.RoleInit:   {"kube-proxy", "coredns"},
	domain.RoleWorker: {"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"},
}

// canWait reports whether this node can enter its cluster before an archive is imported.
func (n *facts) canWait(archive string) bool {
	if n.Joined() || n.State.Intent != nil {
		return false
	}
	tags := containerd.QuickTags(n.Disk, archive)
	// The built-in add-ons are applied only after init. A node that joins gets their pods at once.
	isBuiltin := len(tags) == 1 && slices.Contains(builtin.Images(), tags[0])
	return isBuiltin && n.Config.Role == domain.RoleInit || onlyNamed(tags, laterImages[n.Config.Role])
}

func onlyNamed(tags, names []string) bool {
	return len(tags) > 0 && !slices.ContainsFunc(tags, func(tag string) bool {
		name, _, _ := strings.Cut(path.Base(tag), ":")
		return !slices.Contains(names, name)
	})
}

// BesideInit has the archives that are left imported while kubeadm init runs, where it can do without them, and else before.
func (r *Room) BesideInit(ctx context.Context, node *concern.Node, documents render.Documents) (finish func() error, err error) {
	images, err := node.Runtime().Images(ctx)
	if err != nil {
		return nil, err
	}
	n := r.observe(node, images)
	finish = n.startImports(ctx, n.Pending)
	pullPolicy := []string{"nodeRegistration", "imagePullPolicy"}
	if len(n.Pending) == 0 || documents.Init.Get(pullPolicy...) != nil || !n.needsNoPull(ctx, documents.Cluster) {
		return func() error { return nil }, finish()
	}
	// Preflight would try to pull what is still being imported.
	documents.Init.Set("Never", pullPolicy...)
	return finish, nil
}

// needsNoPull reports whether every image that kubeadm would pull is here or in one of the later archives.
func (n *facts) needsNoPull(ctx context.Context, cluster domain.Document) bool {
	// These change which images kubeadm wants.
	if cluster.Get("dns") != nil || cluster.Get("etcd", "local", "imageTag") != nil || cluster.Get("etcd", "local", "imageRepository") != nil {
		return false
	}
	needed, err := kubeadm.Images(ctx, n.Machine, n.Version, cluster.Text("imageRepository"))
	present, _ := n.Runtime().Images(ctx)
	for _, archive := range n.Pending {
		for _, tag := range containerd.QuickTags(n.Disk, archive) {
			present[tag] = true
		}
	}
	return err == nil && !slices.ContainsFunc(needed, func(image string) bool { return !present[image] })
}
