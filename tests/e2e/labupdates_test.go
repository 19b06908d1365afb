//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/slots"
)

// TestLabUpdates checks the lab's kairos-agent, GRUB, restarts and sticks, without the product.
func TestLabUpdates(t *testing.T) {
	c := newCluster(t, firstNode)
	n, other := c.add("one", roleWorker, current), c.add("other", roleWorker, current)
	n.Image.Bare, n.Image.Version, other.Image.Bare = true, "old", true
	c.must(n.RestartByItself())
	archive := filepath.Join(t.TempDir(), "new.tar")
	c.must(c.lab.SaveImage(archive, lab.Image{Kubernetes: previous, Version: "new", Bare: true}, lab.Packing{Padding: 1 << 20}))
	stick := c.stickWith(archive)
	c.powerOn(n, other)
	c.must(n.Plug(stick))
	other.sh("test ! -e /dev/disk/by-label")

	const install = "mount -o ro /dev/disk/by-label/K8S_UPDATE /mnt; kairos-agent upgrade --source ocifile:/mnt/new.tar"
	runs := func(want string) {
		t.Helper()
		c.equal("the image", n.sh(`. /etc/kairos-release; echo $KAIROS_VERSION $(kubeadm version -o short) $(ls /run/cos)`), want)
	}
	restartAfter := func(script string) {
		t.Helper()
		n.sh(script)
		n.restart()
	}
	runs("old v" + current + " active_mode")
	for _, wrong := range []string{"upgrade", "upgrade --source oci:image", "upgrade --source ocifile:/etc/hostname", "bootentry --select passive"} {
		n.sh("! kairos-agent " + wrong)
	}
	restartAfter(install)
	runs("new v" + previous + " active_mode")
	restartAfter("kairos-agent bootentry --select fallback")
	runs("old v" + current + " passive_mode")
	n.restart()
	runs("new v" + previous + " active_mode")
	restartAfter("kairos-agent bootentry --select fallback")
	restartAfter(fmt.Sprintf("kairos-agent upgrade --source file:%s/%s", slots.State, slots.Passive))
	runs("old v" + current + " active_mode")

	n.sh("touch " + slots.Hold + "; systemd-run sh -c '" + install + "'")
	n.cutPowerInUpgrade()
	c.must(n.Wipe(c.ctx))
	c.powerOn(n)
	runs("old v" + current + " passive_mode")
	restartAfter(install)
	runs("new v" + previous + " active_mode")

	c.must(n.Pull())
	n.sh("test -z \"$(ls /dev/disk/by-label)\"")
	c.must(other.Plug(stick))
	other.sh(install)
}
