package kubeadm

// The oldest and the newest minor of Kubernetes 1 whose kubeadm this program is written for.
const (
	OldestMinor = 29
	NewestMinor = 37
)
