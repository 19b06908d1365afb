package components

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/catalog"
	"kairos-kubeadm/internal/config/reading"
)

// staticPod is a component of the control plane. Its settings are its flags.
type staticPod struct {
	*program
	gates  gates
	mounts []mount
	// variables are those that patches add to its environment.
	variables []*setting
	// ownProbes says that a patch has changed how the kubelet probes it.
	ownProbes bool
}

func (c *checker) certificatesDir() string {
	return cmp.Or(c.cluster.Get("certificatesDir").Text(), "/etc/kubernetes/pki")
}

// staticPod reads a component's section and its patches. readOnly is what kubeadm mounts for it.
func (c *checker) staticPod(title, binary string, section *reading.Entry, r release, table catalog.Table, readOnly ...string) *staticPod {
	p := &staticPod{program: &program{checker: c, title: title, binary: binary, partial: c.patches.unseen || !c.founds}}
	// A control plane that joins gets the cluster's sections, and keeps its own patches.
	p.applies = func(s *setting) bool { return c.founds || !under(s.at, c.cluster) }
	if c.skips("control-plane/"+strings.TrimPrefix(binary, "kube-"), binary, binary+"/local") {
		p.applies = func(*setting) bool { return false }
	}
	for _, dir := range readOnly {
		p.mounts = append(p.mounts, mount{path: dir, host: dir, readOnly: true})
	}
	for _, volume := range section.Get("extraVolumes").All() {
		p.mounts = append(p.mounts, mount{
			path: volume.Get("mountPath").Text(), host: volume.Get("hostPath").Text(),
			readOnly: volume.Get("readOnly").Is(true), directory: strings.HasPrefix(volume.Get("pathType").Text(), "Directory"),
		})
	}
	flags := flagsOf(section.Get("extraArgs"), binary != etcdBinary)
	for _, patch := range c.patches.of[binary] {
		flags = p.applyPatch(patch, flags)
	}
	p.settings = p.checkFlags(flags, r, table)
	p.gates = gates{gatesOfFlag(p.get(gatesFlag)), r, map[bool]catalog.Table{true: table, false: catalog.Gates}[binary == etcdBinary]}
	if p.get("emulated-version") != nil {
		// It has the gates of that version.
		p.gates.given, p.gates.release.minor = nil, 0
	}
	p.checkGates(p.gates)
	return p
}

// kubeadmsLists are replaced by a flag in extraArgs, and added to by one in a patch.
var kubeadmsLists = map[string]string{
	"authorization-mode": "Node,RBAC", "enable-admission-plugins": "NodeRestriction", "controllers": "*,bootstrapsigner,tokencleaner",
	"requestheader-allowed-names": "front-proxy-client", "kubelet-preferred-address-types": "InternalIP,ExternalIP,Hostname",
}

// applyPatch notes the mounts, probes and flags in a patch of any type. It leaves in doubt what one takes away.
func (p *staticPod) applyPatch(patch *patch, flags []*setting) []*setting {
	if patch == nil {
		p.partial = true
		return flags
	}
	takeFlags := func(n *yamltree.Node, adds bool) {
		yamltree.Walk(n, "", func(_ string, word *yamltree.Node) {
			if name, value, hasValue := strings.Cut(word.Text, "="); strings.HasPrefix(name, "--") {
				if words := strings.Fields(name); len(words) > 1 {
					// What follows the space may be a secret.
					at := patch.at.Child(words[0][2:], word.Position)
					p.dies("a space parts the flag from its value", "write = between them", &setting{at: at, flag: true})
					return
				}
				flag := &setting{at: patch.at.Child(name[2:], word.Position), name: name[2:], text: value, flag: true}
				if p.binary != etcdBinary {
					flag.name = strings.ReplaceAll(flag.name, "_", "-")
				}
				if !hasValue {
					// A boolean, or one whose value is the next word.
					flag.text = "$(next)"
				}
				if list := kubeadmsLists[flag.name]; list != "" && adds && hasValue && (&setting{items: flags}).key(flag.name) == nil {
					flag.text = list + "," + flag.text
				}
				flags = append(flags, flag)
			}
		})
	}
	// part is a field of the component's own container, or what is below one.
	change := func(part string, value *yamltree.Node, replaces bool) {
		switch field, _, _ := strings.Cut(part, "/"); {
		case strings.HasSuffix(field, "Probe"):
			p.ownProbes = p.ownProbes || movesProbe(part, value)
		case field == "image":
			p.partial, p.applies = true, func(*setting) bool { return false }
		case field == "command" || field == "args":
			if applied := p.applies; replaces && field == "command" {
				p.partial, p.applies = true, func(s *setting) bool { return applied(s) && !under(s.at, p.cluster) }
			}
			takeFlags(value, !replaces || field == "args")
		case field == "env":
			yamltree.Walk(value, "", func(_ string, n *yamltree.Node) {
				if name, text := n.Get("name"), n.Get("value"); name != nil && text != nil {
					p.variables = append(p.variables, &setting{at: patch.at.Child(name.Text, text.Position), name: name.Text, text: text.Text})
				} else if n.Get("valueFrom") != nil {
					p.partial = p.partial || p.binary == etcdBinary
				}
			})
		case field == "volumeMounts":
			// Which of kubeadm's mounts an index stands for depends on the host.
			p.partial = p.partial || strings.Count(part, "/") > 1
			yamltree.Walk(value, "", func(_ string, n *yamltree.Node) {
				if target := n.Get("mountPath"); target != nil {
					p.mounts = append(p.mounts, mount{path: target.Text, readOnly: yamltree.TextOf(n.Get("readOnly")) == "true"})
				}
			})
		}
	}
	for _, operation := range patch.Items {
		target := yamltree.TextOf(operation.Get("path"))
		if part, own := strings.CutPrefix(target, "/spec/containers/0/"); own {
			change(part, operation.Get("value"), yamltree.TextOf(operation.Get("op")) != "add" || !strings.Contains(part, "/"))
		} else if slices.Contains([]string{"/spec", "/spec/containers", "/spec/containers/0"}, target) {
			p.partial, p.applies = true, func(*setting) bool { return false }
		}
	}
	for _, container := range yamltree.ItemsOf(patch.Get("spec").Get("containers")) {
		if yamltree.TextOf(container.Get("name")) == p.binary {
			for _, pair := range container.Pairs {
				change(pair.Key, pair.Value, true)
			}
		}
	}
	return flags
}

// movesProbe is false of a change to a probe's timing alone.
func movesProbe(part string, value *yamltree.Node) bool {
	isTiming := func(key string) bool { return strings.HasSuffix(key, "Seconds") || strings.HasSuffix(key, "Threshold") }
	if isTiming(part) {
		return false
	}
	return value == nil || len(value.Pairs) == 0 || slices.ContainsFunc(value.Pairs, func(pair yamltree.Pair) bool { return !isTiming(pair.Key) })
}

// checkServing has what Kubernetes's three servers share. port is where kubeadm has the kubelet probe it.
func (p *staticPod) checkServing(port float64, portFix string) {
	p.checkFiles()
	p.checkTLS(p.get("tls-cipher-suites"), p.get("tls-min-version"))
	p.checkLogging(p.gates, p.get("logging-format"))
	p.checkHiddenMetrics(p.get("show-hidden-metrics-for-version"))
	p.listens(p.get("secure-port").or(port), p.get("secure-port"))
	for _, name := range []string{"bind-address", "advertise-address"} {
		if _, err := netip.ParseAddr(p.get(name).value()); p.get(name).given() != nil && err != nil {
			p.dies(p.Quote(p.get(name).text)+" is not an IP address", "write one address, without a port", p.get(name))
		}
	}
	if s := p.get("secure-port"); s.or(port) != port && !p.ownProbes {
		p.breaks("kubeadm's probes stay at their own port, so the kubelet would keep killing "+p.title, portFix, s, nil)
	}
}

// checkElection is for the two components that have a leader.
func (p *staticPod) checkElection() {
	lease, renew, retry := p.get("leader-elect-lease-duration"), p.get("leader-elect-renew-deadline"), p.get("leader-elect-retry-period")
	const jitter = 1.2
	switch {
	case p.get("leader-elect").is(false):
	case lease.or(15) <= renew.or(10):
		p.dies("leader-elect-lease-duration (15s by default) is not longer than leader-elect-renew-deadline (10s)", "set both", lease, renew)
	case renew.or(10) <= jitter*retry.or(2):
		p.dies("leader-elect-renew-deadline (10s by default) is not longer than 1.2 times leader-elect-retry-period (2s)", "set both", renew, retry)
	}
	p.among(p.get("leader-elect-resource-lock"), "leases")
}

// keeps warns of a list that replaces kubeadm's own, and lacks one of its items.
func (p *staticPod) keeps(list *setting, item, loss string, aliases ...string) {
	if words := list.words(); list != nil && !slices.ContainsFunc(append(aliases, item), func(name string) bool { return slices.Contains(words, name) }) {
		p.warn(list, "this replaces kubeadm's list, and without "+item+" "+loss, "add "+item)
	}
}

// agrees warns of a flag that overrides what the cluster's networking says.
func (p *staticPod) agrees(flag, key string, wanted []netip.Prefix) {
	if s := p.get(flag); s != nil && !slices.Equal(ranges(s.text), wanted) {
		p.warn(s, "it differs from networking."+key+", by which everything else goes", "remove it, and set that key")
	}
}
