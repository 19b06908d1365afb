package archive

import (
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/internal/machine"
)

// largestNamedFile is far above any configuration file.
const largestNamedFile = 4 << 20

// outputFlags name files that a component writes.
var outputFlags = []string{"--audit-log-path", "--log-file", "--log-outputs"}

// NamedFiles are the node's files that a static pod's flags name, such as the
// API server's encryption config, without which no Secret could be read again.
func NamedFiles(disk machine.Disk, pod corev1.PodSpec) []string {
	var files []string
	for _, container := range pod.Containers {
		for _, argument := range slices.Concat(container.Command, container.Args) {
			flag, value, _ := strings.Cut(argument, "=")
			if !filepath.IsAbs(value) || slices.Contains(outputFlags, flag) {
				continue
			}
			path := onHost(pod, container, filepath.Clean(value))
			if info, err := disk.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() <= largestNamedFile {
				files = append(files, path)
			}
		}
	}
	return files
}

// onHost follows a container's path through its innermost mount. It is "" if that is no directory or file of the node.
func onHost(pod corev1.PodSpec, container corev1.Container, path string) (found string) {
	longest := -1
	for _, mount := range container.VolumeMounts {
		below, err := filepath.Rel(mount.MountPath, path)
		if err != nil || !filepath.IsLocal(below) || len(mount.MountPath) < longest {
			continue
		}
		found, longest = "", len(mount.MountPath)
		for _, volume := range pod.Volumes {
			if volume.Name == mount.Name && volume.HostPath != nil {
				found = filepath.Join(volume.HostPath.Path, mount.SubPath, below)
			}
		}
	}
	return found
}
