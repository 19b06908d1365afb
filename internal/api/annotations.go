package api

import corev1 "k8s.io/api/core/v1"

// The annotations of a Node that other nodes go by. Package publish has the rest.
const (
	AnnotationPrefix = "kairos-kubeadm.io/"
	// BootAnnotation is the ID of the boot in which the health and the revisions were written.
	BootAnnotation     = AnnotationPrefix + "boot-id"
	SettingsAnnotation = AnnotationPrefix + "settings-revision"
	// EndpointAnnotation is where the node looks for its cluster.
	EndpointAnnotation = AnnotationPrefix + "endpoint"
	// ResetAnnotation is a worker's last word, since it may not delete its Node. Its value is ResetMark's.
	ResetAnnotation = AnnotationPrefix + "reset"
)

// OfThisBoot reports whether a Node's health and revisions still count. After a fallback to a release without them, nobody removes them.
func OfThisBoot(node corev1.Node) bool {
	return node.Annotations[BootAnnotation] == node.Status.NodeInfo.BootID
}

// SettingsOn is the revision that a Node says it runs, or "".
func SettingsOn(node corev1.Node) Revision {
	if !OfThisBoot(node) {
		return ""
	}
	return Revision(node.Annotations[SettingsAnnotation])
}

// ResetMark names the boot, so that it lapses when the machine joins again with another provider.
func ResetMark(node corev1.Node) string { return "in the boot " + node.Status.NodeInfo.BootID }

// HasResetMark reports whether a Node's machine has been reset, and has not joined again.
func HasResetMark(node corev1.Node) bool { return node.Annotations[ResetAnnotation] == ResetMark(node) }
