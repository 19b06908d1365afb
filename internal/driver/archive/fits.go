package archive

import (
	"fmt"
	"net"
	"strings"

	"kairos-kubeadm/domain"
)

// Fits is nil if a machine with this image and control_plane_host can restore the backup.
func (m Manifest) Fits(image domain.Version, endpoint domain.Endpoint) error {
	if step := m.Version.StepTo(image); step != domain.StepNone && step != domain.StepPatch {
		return fmt.Errorf("the backup is of Kubernetes %s and this image has %s; boot an image with %[1]s or a later patch release of it, and upgrade afterwards", m.Version, image)
	}
	was := m.Cluster.Text("controlPlaneEndpoint")
	if _, _, err := net.SplitHostPort(was); err != nil && was != "" {
		was = domain.Endpoint{Host: strings.Trim(was, "[]"), Port: domain.DefaultAPIPort}.String()
	}
	if was != "" && !strings.EqualFold(was, endpoint.String()) {
		return fmt.Errorf("the backup's cluster is at %s, where its nodes look for it, and this node's control_plane_host is %s; make them the same, or choose another backup", was, endpoint)
	}
	return nil
}
