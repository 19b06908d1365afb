package config

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/config/workloads"
)

const defaultNodePorts = "30000-32767"

type firewallSection struct {
	Enabled         *bool          `json:"enabled" doc:"false switches the section off. Default: true."`
	Sources         []string       `json:"sources" doc:"The ranges that may reach the cluster's ports. Default: anywhere."`
	Nodes           []string       `json:"nodes" doc:"The nodes' own ranges, which may reach every port but etcd's, as pods may. Pods on the host network need it to be reached from other nodes. Default: none."`
	APISources      []string       `json:"apiSources" doc:"Further ranges that may reach the API server and the node API."`
	EtcdSources     []string       `json:"etcdSources" doc:"The only ranges that may reach etcd. Default: sources."`
	NodePortSources []string       `json:"nodePortSources" doc:"Further ranges that may reach NodePorts."`
	NodePorts       string         `json:"nodePorts" doc:"The NodePort range. Default: the API server's in this file, else 30000-32767."`
	CNI             string         `json:"cni" choices:"flannel calico cilium" doc:"Opens the ports of this CNI."`
	SSH             *bool          `json:"ssh" doc:"false closes port 22, which is otherwise open to anywhere."`
	Rules           []firewallRule `json:"rules" doc:"Further ports to open."`
}

type firewallRule struct {
	Port     string   `json:"port" required:"yes" doc:"A port, or a range such as 8000-8010."`
	Protocol string   `json:"protocol" choices:"tcp udp" doc:"Default: tcp."`
	Sources  []string `json:"sources" doc:"The ranges that may reach it. Default: anywhere."`
}

func (f *firewallSection) settings(cluster domain.Document) *domain.Firewall {
	if f == nil || f.Enabled != nil && !*f.Enabled {
		return nil
	}
	firewall := &domain.Firewall{
		Sources: prefixes(f.Sources), APISources: prefixes(f.APISources), EtcdSources: prefixes(f.EtcdSources),
		NodePortSources: prefixes(f.NodePortSources), Nodes: prefixes(f.Nodes), CNI: f.CNI, CloseSSH: f.SSH != nil && !*f.SSH,
	}
	for _, text := range []string{f.NodePorts, cluster.APIServerArg("service-node-port-range"), defaultNodePorts} {
		if ports, ok := parsePorts(text); ok {
			firewall.NodePorts = ports
			break
		}
	}
	for _, rule := range f.Rules {
		ports, _ := parsePorts(rule.Port)
		firewall.Rules = append(firewall.Rules, domain.FirewallRule{Protocol: cmp.Or(rule.Protocol, "tcp"), Ports: ports, Sources: prefixes(rule.Sources)})
	}
	return firewall
}

func parsePorts(text string) (ports domain.Ports, ok bool) {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	from, errFrom := strconv.ParseUint(strings.TrimSpace(first), 10, 16)
	to, errTo := strconv.ParseUint(strings.TrimSpace(last), 10, 16)
	return domain.Ports{First: int(from), Last: int(to)}, errFrom == nil && errTo == nil && from > 0 && from <= to
}

func (l *loader) checkFirewall() {
	firewall := l.Config.Get("firewall")
	ports := []*reading.Entry{firewall.Get("nodePorts")}
	for _, key := range []string{"sources", "nodes", "apiSources", "etcdSources", "nodePortSources"} {
		l.checkRanges(firewall.Get(key))
	}
	for _, rule := range firewall.Get("rules").All() {
		l.checkRanges(rule.Get("sources"))
		ports = append(ports, rule.Get("port"))
	}
	for _, e := range ports {
		if _, ok := parsePorts(e.Text()); e.Text() != "" && !ok {
			l.Refuse(e, l.Quote(e.Text())+" is not a port or a range of ports", "write it like 443 or 8000-8010")
		}
	}
}

// checkPortsOpenAmong finds a firewall that does not know what another file has switched on for the cluster.
func (l *loader) checkPortsOpenAmong(results []Result) {
	anyHas := func(has func(*domain.ClusterContext) bool) bool {
		return slices.ContainsFunc(results, func(r Result) bool { return r.Cluster != nil && has(r.Cluster) })
	}
	network := anyHas(func(c *domain.ClusterContext) bool { return c.Network != nil })
	balancer := anyHas(func(c *domain.ClusterContext) bool { return c.LoadBalancer != nil })
	for _, r := range results {
		if r.Cluster == nil || r.Cluster.Firewall == nil {
			continue
		}
		firewall := r.block.Get("config", "firewall")
		if network && r.Cluster.Firewall.CNI != workloads.Flannel {
			l.Warn(firewall, "it would shut out the pod network, which another file switches on", "copy the network section to this file")
		}
		if balancer && r.Cluster.LoadBalancer == nil {
			l.Warn(firewall, "it would shut out the load balancer, which another file switches on", "copy the loadBalancer section to this file")
		}
	}
}
