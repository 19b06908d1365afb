package kube

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// HostVolume is a directory of a node that a pod keeps data in.
type HostVolume struct{ Pod, Path string }

// HostVolumes are those of a node's pods: their claims, and the host paths that they write to. Pods that belong to
// the node use host paths to reach the system, so only their claims count. It needs only the node's own credentials.
func (c *Client) HostVolumes(ctx context.Context, node string) (found []HostVolume, err error) {
	pods, err := c.podsOn(ctx, node)
	for _, pod := range pods {
		for _, volume := range pod.Spec.Volumes {
			var path string
			switch {
			case volume.HostPath != nil && !belongsToNode(pod) && writesTo(pod, volume.Name):
				path = volume.HostPath.Path
			case volume.PersistentVolumeClaim != nil:
				if path, err = c.pathOfClaim(ctx, pod.Namespace, volume.PersistentVolumeClaim.ClaimName); err != nil {
					return nil, err
				}
			}
			if path != "" {
				found = append(found, HostVolume{pod.Namespace + "/" + pod.Name, path})
			}
		}
	}
	return found, err
}

func writesTo(pod corev1.Pod, volume string) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume && !m.ReadOnly })
	})
}

// pathOfClaim is "" for one that has no volume on a node.
func (c *Client) pathOfClaim(ctx context.Context, namespace, name string) (string, error) {
	claim, err := Get[struct{ Spec struct{ VolumeName string } }](ctx, c, "/api/v1/namespaces/"+namespace+"/persistentvolumeclaims/"+url.PathEscape(name))
	if err != nil || claim.Spec.VolumeName == "" {
		return "", ignore(err, http.StatusNotFound)
	}
	volume, err := Get[struct {
		Spec struct{ HostPath, Local struct{ Path string } }
	}](ctx, c, "/api/v1/persistentvolumes/"+url.PathEscape(claim.Spec.VolumeName))
	return volume.Spec.HostPath.Path + volume.Spec.Local.Path, ignore(err, http.StatusNotFound)
}
