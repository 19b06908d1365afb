package restore

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/archive"
)

// summary is what a restore is about to do.
type summary struct {
	Source   string
	Manifest archive.Manifest
	// Node is the name that this machine will have.
	Node string
	// Replaces says that the machine holds a control plane's data now.
	Replaces bool
	// Files are written beside kubeadm's.
	Files    []string
	Warnings []string
}

func describeRestore(preview summary) string {
	var text strings.Builder
	m, source := preview.Manifest, preview.Source
	if source == uploadedBackup {
		source = "The uploaded backup"
	}
	fmt.Fprintf(&text, "%s is intact. It holds the cluster %q (ID %s) with Kubernetes %s, as %s had it on %s UTC.\n",
		source, m.Cluster.Text("clusterName"), archive.ShortID(m.ClusterID), m.Version, m.Node, m.Created.UTC().Format(time.DateTime))
	fmt.Fprintf(&text, "%s becomes that cluster's only control plane.\n", preview.Node)
	if preview.Replaces {
		fmt.Fprintf(&text, "Its present keys go to %s, and its etcd data to set-aside-* in etcd's directory.\n", paths.SetAside)
	}
	for _, path := range preview.Files {
		fmt.Fprintf(&text, "%s is written.\n", path)
	}
	for _, warning := range preview.Warnings {
		fmt.Fprintf(&text, "warning: %s\n", warning)
	}
	return text.String()
}

func describeRejoining(preview summary) string {
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(preview.Manifest.ControlPlanes)), func(name string) bool { return name == preview.Node })
	who := "Any other control plane joins"
	if len(others) > 0 {
		who = "The other control planes (" + strings.Join(others, ", ") + ") join"
	}
	return who + ` anew at the next boot, or within a minute if running; old data is set aside.
Workers return by themselves. One that joined after the backup was taken needs: systemctl restart kubelet
`
}
