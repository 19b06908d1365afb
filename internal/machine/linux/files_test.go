package linux

import (
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"

	"kairos-kubeadm/internal/machine"
)

// kairosMounts are laid out as Kairos documents them: /var is an overlay in memory, and some paths in it are bound to a disk.
const kairosMounts = `1 0 7:0 / / ro - ext2 /dev/loop0 ro
2 1 0:30 / /run rw - tmpfs tmpfs rw
3 2 0:31 / /run/overlay rw - tmpfs tmpfs rw
4 1 8:5 / /usr/local rw - ext4 /dev/sda5 rw
5 1 0:32 / /var rw - overlay overlay rw,lowerdir=/var,upperdir=/run/overlay/var/upper,workdir=/run/overlay/var/work
6 5 8:5 /.state/var-lib-etcd.bind /var/lib/etcd rw - ext4 /dev/sda5 rw
7 1 0:33 / /opt rw - overlay overlay rw,lowerdir=/opt,upperdir=/usr/local/opt/upper,workdir=/usr/local/opt/work
8 1 8:17 / /data rw - ext4 /dev/sdb1 rw
9 8 0:34 / /data rw - ramfs ramfs rw
`

func TestMountOf(t *testing.T) {
	mounts, err := mountinfo.GetMountsFromReader(strings.NewReader(kairosMounts), nil)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]machine.Mount{
		"/var/lib/etcd/member": {Device: "/dev/sda5", Root: "/usr/local"},
		"/var/lib/etcd2":       {Device: "overlay", Root: "/var", Volatile: true},
		"/opt/etcd":            {Device: "overlay", Root: "/opt"},
		"/data":                {Device: "ramfs", Root: "/data", Volatile: true},
	} {
		if got := mountOf(mounts, path); got != want {
			t.Errorf("%s: got %+v", path, got)
		}
	}
}
