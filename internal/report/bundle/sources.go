package bundle

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/machine/linux"
)

// The bounds keep a bundle small enough for a ship's link.
const (
	journalLines = "--lines=10000"
	podLogBytes  = 1 << 20
	// podLogFiles is for each component: the present run, and those that ended before it.
	podLogFiles = 3
)

func (n Node) addMachine(ctx context.Context, a *archive) {
	transcript := func(commands ...string) string {
		var text strings.Builder
		for _, line := range commands {
			words := strings.Fields(line)
			out, err := n.Run(ctx, words[0], words[1:]...)
			if len(out) > podLogBytes {
				out = out[:strings.LastIndexByte(out[:podLogBytes], '\n')+1] + "(the rest is left out)\n"
			}
			fmt.Fprintf(&text, "$ %s\n%s", line, out)
			if err != nil {
				fmt.Fprintf(&text, "(%v)\n", err)
			}
			text.WriteString("\n")
		}
		return text.String()
	}
	versions := "kairos-kubeadm " + n.Release + "\n\n" + transcript("kubeadm version", "kubelet --version", "containerd --version", "runc --version", "uname -srvm")
	for _, file := range []string{"/etc/os-release", "/etc/kairos-release"} {
		if data, err := os.ReadFile(n.Root.Join(file)); err == nil {
			versions += fmt.Sprintf("# %s\n%s\n", file, data)
		}
	}
	a.addText("versions.txt", versions)
	a.addText("machine.txt", transcript("date -u", "uptime", "free -m", "df -hl -x overlay -x tmpfs", "ip address", "ip route", "ip -6 route",
		"systemctl --no-pager --failed", "journalctl --no-pager --list-boots"))
	a.addText("network.txt", transcript("ip -s link", "ip address", "ip rule", "ip route show table all", "ip neighbour", "ss -ltunp", "cat /etc/resolv.conf",
		"ls -l /etc/cni/net.d /opt/cni/bin/", "conntrack -S", "nft list ruleset", "iptables-save", "ip6tables-save"))
}

func (n Node) addJournals(ctx context.Context, a *archive) {
	add := func(name, match string) {
		name = "journals/" + name + ".log"
		out, err := n.journal(ctx, journalLines, match)
		if err != nil {
			a.lacks(name, err)
		}
		if out != "" {
			a.addText(name, out)
		}
	}
	for _, unit := range []string{"kairos-kubeadm", "kairos-kubeadm-vip", "kubelet", "containerd", "spectro-containerd"} {
		add(unit, "--unit="+unit+".service")
	}
	add("kernel", "_TRANSPORT=kernel")
}

func (n Node) addPodLogs(a *archive) {
	for _, component := range append(slices.Clone(part.StaticPods), part.KubeProxy, "coredns") {
		for _, file := range n.podLogs(string(component)) {
			name := "pods/" + strings.TrimPrefix(filepath.Base(filepath.Dir(filepath.Dir(file))), "kube-system_") + "/" + filepath.Base(file)
			// Whole lines, since half a secret would not be recognised.
			if text, err := linux.Disk.Tail(file, podLogBytes); err != nil {
				a.lacks(name, err)
			} else {
				a.addText(name, wholeLines(string(text)))
			}
		}
	}
}

// wholeLines joins the parts that the runtime cuts a long line into, for the same reason. A line is "TIME STREAM P|F TEXT".
func wholeLines(log string) string {
	var text strings.Builder
	continued := false
	for line := range strings.Lines(log) {
		fields := strings.SplitN(line, " ", 4)
		framed := len(fields) == 4
		if continued && framed {
			line = fields[3]
		}
		if continued = framed && fields[2] == "P"; continued {
			line = strings.TrimSuffix(line, "\n")
		}
		text.WriteString(line)
	}
	return text.String()
}
