package membership

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

// adopt records a node that something else has built, or whose state was lost. It changes nothing on it.
func (n *facts) adopt(ctx context.Context) error {
	// A failure leaves it empty, and it is asked for again at each start.
	sandbox, _ := n.SandboxImage(ctx, n.Config.Kubeadm.Cluster)
	member := &state.Member{Adopted: true, Version: n.RunningVersion(), Applied: n.FoundSettings()}
	if n.Configured() {
		member.Cluster = new(n.Config)
	}
	return n.Remember(func(stored *state.Node) {
		stored.Member, stored.SandboxImage, stored.Given = member, sandbox, n.operatorsFiles()
	})
}

// operatorsFiles are those of an adopted control plane that kubeadm cannot have made, and so cannot make again.
func (n *facts) operatorsFiles() []string {
	files := n.Files()
	dir := files.Layout.CertificatesDir
	externalCA := n.Disk.Exists(filepath.Join(dir, "ca.key")) != machine.Yes
	return slices.DeleteFunc(files.Existing(), func(name string) bool {
		inPKI := strings.HasPrefix(name, dir+"/")
		forExternalEtcd := inPKI && n.Found.EtcdPod == machine.No && strings.Contains(name[len(dir):], "etcd")
		fromExternalCA := externalCA && (inPKI || filepath.Ext(name) == ".conf")
		return !n.IsControlPlane() || !forExternalEtcd && !fromExternalCA
	})
}
