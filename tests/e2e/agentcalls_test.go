//go:build e2e

package e2e

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/kairos"
	outside "kairos-kubeadm/internal/machine"
	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/slots"
	"kairos-kubeadm/utils/command"
)

// diskless runs programs in a node that seems to have booted from its active image, and has no disk to find.
// The node's /dev has none, an empty /sys hides the host's, and the program can neither make a device nor mount one.
type diskless struct {
	outside.Programs
	n *node
}

const withoutDisks = `test -z "$(find /dev -type b)"
	mount -t tmpfs none /sys
	echo root=LABEL=COS_ACTIVE >/run/cmdline; mount --bind /run/cmdline /proc/cmdline
	cd /; exec setpriv --bounding-set -mknod,-sys_admin,-sys_boot env -i "$@" 2>/run/stderr`

// Run gives the program no more of an environment than a service has.
func (d diskless) Run(ctx context.Context, c command.Command) (string, error) {
	args := []string{"unshare", "--mount", "sh", "-ec", withoutDisks, "sh", "PATH=" + paths.SearchPath(""), c.Name}
	out, err := d.n.Run(ctx, append(args, c.Args...)...)
	if err != nil {
		// Only the driver is to bring the standard output into the error.
		return out, &command.Error{Command: c.Name, Cause: errors.New("it has failed"), Stderr: d.n.sh("cat /run/stderr")}
	}
	return out, nil
}

// TestAgentCalls makes the driver's calls to the real kairos-agent. An upgrade gets as far as the search for the state partition.
func TestAgentCalls(t *testing.T) {
	c := newCluster(t, firstNode)
	n := c.add("one", roleWorker, current)
	n.Image.Bare, n.Image.KairosAgent = true, true
	c.powerOn(n)
	programs := diskless{n: n}
	agent := kairos.Agent{Programs: programs}
	fails := func(what string, err error, words ...string) {
		t.Helper()
		if err == nil {
			t.Fatalf("%s succeeds", what)
		}
		c.contains("the error of "+what, err.Error(), words...)
	}
	refuses := func(words string, args ...string) {
		t.Helper()
		out, err := programs.Run(c.ctx, command.Command{Name: kairos.AgentProgram, Args: args})
		fails(args[0], err)
		c.contains("the agent's answer", out+err.Error(), words)
	}

	const archive, noState = paths.Updates + "/image.tar", "undefined state partition"
	fails("an upgrade with no administrator", agent.Install(c.ctx, archive), "install.nousers")
	n.write("/oem/50_users.yaml", "#cloud-config\ninstall: {nousers: true}\n")

	// The agent measures its source first, which shows how it has read the argument.
	fails("an upgrade from a missing archive", agent.Install(c.ctx, archive), "stat "+archive+": no such file")
	fails("an upgrade from a missing passive image", agent.InstallPassive(c.ctx), "stat "+kairos.PassiveImage+": no such file")
	saved := filepath.Join(t.TempDir(), "image.tar")
	c.must(c.lab.SaveImage(saved, lab.Image{Kubernetes: current}, lab.Packing{}))
	content, err := os.ReadFile(saved)
	c.must(err)
	n.write(archive, string(content))
	n.sh("mount -t tmpfs none " + slots.State)
	n.write(kairos.PassiveImage, "an image")
	fails("an upgrade from an archive", agent.Install(c.ctx, archive), noState)
	fails("an upgrade from the passive image", agent.InstallPassive(c.ctx), noState)
	refuses("flag provided but not defined", "upgrade", "--from", "ocifile:"+archive)
	refuses("does not match any of", "upgrade", "--source", "tar:"+archive)

	// The entries have the IDs of those in Kairos's menu.
	n.write("/etc/cos/grub.cfg", "menuentry a --id cos {\n}\nmenuentry b --id fallback {\n}\nmenuentry c --id recovery {\n}\n")
	refuses("flag provided but not defined", "bootentry", "--choose", "fallback")
	refuses("does not exist", "bootentry", "--select", "passive")
	n.sh("test ! -e " + slots.GrubEnv)
	c.must(agent.SelectFallback(c.ctx))
	c.contains("GRUB's environment", n.sh("cat "+slots.GrubEnv), slots.Fallback)
}
