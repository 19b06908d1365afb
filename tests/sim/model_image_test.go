package sim

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/tests/sim/disk"
)

// image is an OS image.
type image struct {
	version domain.Version
	// brokenKubelet says that its kubelet takes its flags, and then exits.
	brokenKubelet bool
	// release is its KAIROS_VERSION, in a scenario of updates. A flaw shows on one host.
	release, flawedOn string
	flaw              flaw
}

func (i image) String() string {
	if i.brokenKubelet {
		return i.version.String() + " broken"
	}
	return i.version.String()
}

var imageDate = time.Date(2025, 12, 1, 0, 0, 0, 0, time.UTC)

func etcdOf(version domain.Version) domain.Version {
	if version.AtLeast(34) {
		return domain.Version{Major: 3, Minor: 6, Patch: 4}
	}
	return domain.Version{Major: 3, Minor: 5, Patch: 21}
}

// containerImage is the one that kubeadm names for a component of a release.
func containerImage(component string, version domain.Version) string {
	switch component {
	case "etcd":
		return "registry.k8s.io/etcd:" + etcdOf(version).String()[1:] + "-0"
	case "pause":
		return fmt.Sprint("registry.k8s.io/pause:3.", version.Minor)
	}
	return "registry.k8s.io/" + component + ":" + version.String()
}

// archives have the components in each file of an image.
var archives = map[string][]string{
	"control-plane": {"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}, "pause": {"pause"}, "add-ons": {"coredns", "kube-proxy"},
}

func archiveOf(tags ...string) []byte {
	var archive bytes.Buffer
	manifest, writer := must(json.Marshal([]struct{ RepoTags []string }{{tags}})), tar.NewWriter(&archive)
	must(0, writer.WriteHeader(&tar.Header{Name: "manifest.json", Size: int64(len(manifest))}))
	must(writer.Write(manifest))
	must(0, writer.Close())
	return archive.Bytes()
}

// install puts the image's files in place. A program holds its name and the image's.
func (i image) install(d *disk.Disk) {
	built := imageDate.Add(time.Duration(i.version.Minor*100+i.version.Patch) * time.Minute)
	for _, program := range []string{"kubeadm", "kubelet", "containerd", "keepalived", "helm"} {
		d.Put("/usr/bin/"+program, []byte(program+" "+i.String())).SetModified(built)
	}
	for name, components := range archives {
		var tags []string
		for _, component := range components {
			tags = append(tags, containerImage(component, i.version))
		}
		d.Put(paths.ImageArchives+"/"+name+".tar", archiveOf(tags...)).SetModified(built)
	}
}
