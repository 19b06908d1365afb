// Package components finds the settings that kubeadm takes, and that the kubelet, the control plane or kube-proxy then dies of
// or does not work with. It follows each value through the config's fields, the patches and the flags.
//
// It refuses only what is certain to fail on a node that has yet to found or join. All else is a warning.
package components

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/config/upstream"
)

type checker struct {
	*upstream.Checker
	// root is the whole cloud-config, and cluster its clusterConfiguration.
	root    *yamltree.Node
	cluster *reading.Entry
	patches patches
	// founder is the config of the node that founds a worker's cluster, where that is at hand.
	founder *reading.Entry
	// founds says that this file's cluster-wide settings are the ones that a new cluster gets.
	founds bool
	// newer says that the warning of a version beyond the tables has been given.
	newer bool
	// listeners are the ports of the programs that have been checked.
	listeners []listener
}

// Check runs after l's own checks. disk is what can be seen of the node's, and founder the init node's config. Both may be nil.
func Check(l *upstream.Checker, root *yamltree.Node, disk fs.FS, founder *reading.Entry) {
	if l.Role == "" {
		return
	}
	defer func() {
		// These checks only advise on a config that has passed the others, and must not keep a machine from booting.
		if fault := recover(); fault != nil {
			l.Warn(l.Block, fmt.Sprintf("the programs' settings could not all be checked (%T)", fault), "report this as a bug")
		}
	}()
	c := &checker{Checker: l, root: root, cluster: l.Config.Get(upstream.ClusterSection)}
	c.founds = l.Role == domain.RoleInit && l.Config.Get("bootstrap").Text() != "never"
	if l.Role == domain.RoleWorker && founder != nil {
		c.founder, c.cluster = founder, founder.Get(upstream.ClusterSection)
	}
	c.readPatches(disk)
	kubelet := c.checkKubelet(disk)
	if l.Role.IsControlPlane() {
		c.checkAPIServer(kubelet)
		c.checkControllerManager()
		c.checkScheduler()
		c.checkEtcd()
		c.checkKubeProxy()
	}
	c.checkListeners()
}

// inherits is true of a setting that is the founder's, in whose own check it is reported.
func (c *checker) inherits(s *setting) bool { return s != nil && under(s.at, c.founder) }

// own is the first of some settings that this file gives, or nil.
func (c *checker) own(settings ...*setting) *setting {
	return first(slices.DeleteFunc(slices.Clone(settings), c.inherits)...)
}

func under(e, ancestor *reading.Entry) bool {
	return e != nil && (e == ancestor || under(e.Parent, ancestor))
}

// fail reports what keeps a program from working. A member's finding is a warning, since its changes are tried and rolled back.
func (c *checker) fail(certain bool, at *reading.Entry, message, fix string) {
	if !at.Refused {
		c.Reporter(c.Member || !certain)(at, message, fix)
	}
}

// skips reports whether the node leaves out one of these phases of kubeadm.
func (c *checker) skips(phases ...string) bool {
	skipped := settingOf(upstream.NodeSection(c.Block).Get("skipPhases")).words()
	return slices.ContainsFunc(phases, func(phase string) bool { return slices.Contains(skipped, phase) })
}

func (c *checker) podRanges() []netip.Prefix {
	return ranges(c.cluster.Get("networking", "podSubnet").Text())
}

func (c *checker) serviceRanges() []netip.Prefix {
	return ranges(cmp.Or(c.cluster.Get("networking", "serviceSubnet").Text(), domain.DefaultServiceSubnet))
}

// ranges passes over what is no range.
func ranges(text string) (all []netip.Prefix) {
	for item := range strings.SplitSeq(text, ",") {
		if prefix, err := netip.ParsePrefix(strings.TrimSpace(item)); err == nil {
			all = append(all, prefix.Masked())
		}
	}
	return all
}
