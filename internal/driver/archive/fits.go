package archive

import (
	"fmt"

	"kairos-kubeadm/domain"
)

// Fits is nil if a machine with this image and control_plane_host can restore the backup.
func (m Manifest) Fits(image domain.Version, endpoint domain.Endpoint) error {
	if step := m.Version.StepTo(image); step != domain.StepNone && step != domain.StepPatch {
		return fmt.Errorf("the backup is of Kubernetes %s and this image has %s; boot an image with %[1]s or a later patch release of it, and upgrade afterwards", m.Version, image)
	}
	if was := m.Endpoint(); was.Host != "" && was != endpoint {
		return fmt.Errorf("the backup's cluster is at %s, where its nodes look for it, and this node's control_plane_host is %s; make them the same, or choose another backup", was, endpoint)
	}
	return nil
}

// Endpoint is the cluster's, or zero.
func (m Manifest) Endpoint() domain.Endpoint {
	endpoint, _ := domain.ParseEndpoint(m.Cluster.Text("controlPlaneEndpoint")) // A cluster made by hand may have none.
	return endpoint
}
