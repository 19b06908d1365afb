package components

import (
	"slices"

	"kairos-kubeadm/internal/config/catalog"
	"kairos-kubeadm/internal/config/upstream"
)

func (c *checker) checkKubeProxy() {
	p := &program{checker: c, title: "kube-proxy", binary: "kube-proxy", partial: !c.founds, settings: settingOf(c.Config.Get(upstream.KubeProxySection))}
	runs := !c.cluster.Get("proxy", "disabled").Is(true) && !c.skips("addon/kube-proxy", "addon")
	p.applies = func(*setting) bool { return c.founds && runs }

	g := gates{p.get("featureGates"), c.kubernetes(), catalog.Gates}
	p.checkGates(g)
	if mode := p.get("mode"); mode.value() == "nftables" {
		p.needsGate(g, mode, "NFTablesProxyMode")
	}
	if runs {
		p.listens(portsOf(p.get("metricsBindAddress"), 10249)[0], p.get("metricsBindAddress"))
		p.listens(portsOf(p.get("healthzBindAddress"), 10256)[0], p.get("healthzBindAddress"))
	}
	for _, item := range p.get("nodePortAddresses").all() {
		if len(ranges(item.text)) == 0 && (item.text != "primary" && !c.NewerThanPinned() || c.OlderThan(31)) {
			p.dies(p.Quote(item.text)+" is not a range", "write it like 192.0.2.0/24", item)
		}
	}
	p.within(p.get("oomScoreAdj"), limit{low: -1000, high: 1000})
	for _, name := range []string{"conntrack.maxPerCore", "conntrack.min"} {
		p.within(p.get(name), limit{high: endless})
	}
	backend := map[string]string{"ipvs": "ipvs", "nftables": "nftables"}[p.get("mode").value()]
	if backend == "" {
		backend = "iptables"
	}
	if least, period := p.get(backend+".minSyncPeriod"), p.get(backend+".syncPeriod").given(); least.or(0) > period.or(30) {
		p.dies("it is longer than syncPeriod, which is 30s by default", "set both", least, period)
	}
	if s, pods := p.get("clusterCIDR").given(), c.podRanges(); s != nil && len(pods) > 0 && !slices.Equal(ranges(s.text), pods) {
		p.warn(s, "it differs from networking.podSubnet, so pods' traffic is taken for that of strangers", "remove it, and it follows that key")
	}
}
