package disk

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
)

// DiskLow is the reason of a degraded disk.
const DiskLow api.Reason = "DiskLow"

const (
	// leastFree is what etcd needs in order to go on writing its log.
	leastFree = 256 << 20
	// littleFree is too little for a new node's images.
	littleFree = 1 << 30
	// evictionPercent is the kubelet's default for the images' disk.
	evictionPercent = 15
)

// Place is a directory that a node writes to. Space is zero if it could not be measured.
type Place struct {
	Dir      string
	Space    machine.Space
	ReadOnly bool
	// Largest are the directories that fill its disk, if that is full.
	Largest []string
}

func observe(ctx context.Context, n *concern.Node, filling *largest) facts {
	found := facts{Node: n}
	dirs := []string{"/var/lib/containerd", paths.Kubelet, paths.StateDir}
	if n.Config.Role.IsControlPlane() || n.IsControlPlane() {
		dirs = slices.Insert(dirs, 0, n.Files().Layout.EtcdDir)
	}
	for _, dir := range domain.Distinct(dirs) {
		at := n.Disk.Nearest(dir)
		space, _ := n.Disk.Space(at)
		// A parent may be a part of the image.
		found.Places = append(found.Places, Place{Dir: dir, Space: space, ReadOnly: at == dir && errors.Is(n.Disk.Writable(dir), syscall.EROFS)})
	}
	if len(n.Repairs.Latest) > 1 {
		n.Devices = map[string]string{}
		for _, dir := range append(dirs, paths.Kubernetes) {
			n.Devices[dir] = found.mountOf(dir).Device
		}
	}
	if full := found.full(); full != nil {
		if found.Spare = found.spare(*full); len(found.Spare) == 0 && !full.Space.OutOfFiles {
			full.Largest = filling.in(ctx, n.Machine, found.mountOf(full.Dir).Root)
		}
	}
	n.DiskFails = found.verdict().Health == api.Failing
	return found
}

func (n facts) judge() []engine.Verdict { return []engine.Verdict{n.verdict()} }

func (n facts) verdict() engine.Verdict {
	worst := engine.Good(api.Disk, "There is enough space.")
	for _, place := range n.Places {
		if verdict := n.verdictOn(place); verdict.Health.Worse(worst.Health) {
			worst = verdict
		}
	}
	return worst
}

func (n facts) verdictOn(place Place) engine.Verdict {
	free := "Free some space; `du -xh /usr/local | sort -h | tail` shows what fills Kairos's persistent partition."
	if len(place.Largest) > 0 {
		free = "Free some space. Most is taken by " + api.Printable(strings.Join(place.Largest, ", ")) + "."
	}
	least, percent, little := int64(leastFree), int64(evictionPercent), int64(littleFree)
	if !n.Joined() && n.State.Intent == nil {
		least = littleFree
	}
	if n.Reported.Of(api.Disk).Reason == DiskLow {
		// The kubelet's collection of images keeps a disk hovering at the line.
		percent, little = percent+1, little+little/8
	}
	switch space := place.Space; {
	case place.ReadOnly:
		return engine.Found(api.Disk, api.Failing, DiskReadOnly, "The disk of %s has become read-only, as after an error.", place.Dir).
			Mend("See `journalctl -k` for the error, and reboot. If it comes back, replace the disk.")
	case space.Total == 0:
		return engine.Found(api.Disk, api.Unknown, concern.NotChecked, "The free space at %s cannot be measured.", place.Dir).Mend("See `journalctl -k` for errors of the disk.")
	case space.OutOfFiles:
		return engine.Found(api.Disk, api.Failing, DiskFull, "The disk of %s can hold no more files.", place.Dir).
			Mend("Delete some; `du -x --inodes /usr/local | sort -n | tail` shows where they are on Kairos's persistent partition.")
	case space.Free < least:
		return engine.Found(api.Disk, api.Failing, DiskFull, "The disk of %s is full: less than %d MiB is free.", place.Dir, least>>20).Mend("%s", free)
	case space.Free < little || space.Free < space.Total/100*percent:
		return engine.Found(api.Disk, api.Degraded, DiskLow, "The disk of %s is down to 1 GiB, or to the 15%% at which the kubelet evicts pods by default.", place.Dir).Mend("%s", free)
	}
	return engine.Good(api.Disk, "")
}
