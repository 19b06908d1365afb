package config

import (
	"reflect"
	"sync"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/config/shape"
	"kairos-kubeadm/internal/config/upstream"
	"kairos-kubeadm/internal/config/workloads"
)

// clusterBlock is the `cluster:` block. Its tags drive the checks, the JSON
// Schema and the reference; package shape says what each tag means.
type clusterBlock struct {
	Token             domain.Token      `json:"cluster_token" required:"yes" doc:"The secret that all nodes of one cluster share. The join secrets derive from it."`
	Host              string            `json:"control_plane_host" required:"yes" doc:"Where nodes reach the API server: a name or an address, with an optional port (default 6443)."`
	Role              domain.Role       `json:"role" required:"yes" doc:"init for the one node that founds the cluster, controlplane for further control planes, or worker."`
	Config            sections          `json:"config" doc:"Settings for kubeadm and the node. Native kubeadm documents work too."`
	Env               map[string]string `json:"env" doc:"Environment for kubeadm, containerd and the kubelet, such as HTTP_PROXY, HTTPS_PROXY and NO_PROXY."`
	Provider          providerConfig    `json:"providerConfig" doc:"Settings for images with a layout of their own. Other keys are ignored with a warning."`
	CACerts           []string          `json:"ca_certs" doc:"Further CAs, as PEM, for the system and containerd to trust."`
	ImportLocalImages bool              `json:"import_local_images" doc:"Has no effect, as in provider-kubeadm: image archives are always imported."`
	LocalImagesPath   string            `json:"local_images_path" path:"yes" doc:"A directory of image archives to import. Default: /opt/content/images."`
	StagesPath        string            `json:"cluster_config_path" path:"yes" doc:"Where the generated boot stages go. Default: /usr/local/cloud-config/cluster.kairos.yaml."`
}

type providerConfig struct {
	RootPath          string  `json:"cluster_root_path" path:"yes" doc:"A prefix for the paths under /opt. Default: /."`
	SpectroContainerd *string `json:"spectro-containerd-service-name" switch:"yes" doc:"If present, with any value, containerd runs as spectro-containerd.service."`
}

// sections is `cluster.config`. To add a section, add a field with a struct of
// its own here, copy it in context below, and put any further rule in checks.
type sections struct {
	Cluster      domain.Document            `json:"clusterConfiguration" doc:"kubeadm's ClusterConfiguration, for the whole cluster."`
	Init         domain.Document            `json:"initConfiguration" doc:"kubeadm's InitConfiguration, for the init node."`
	Join         domain.Document            `json:"joinConfiguration" doc:"kubeadm's JoinConfiguration, for a node that joins."`
	Kubelet      domain.Document            `json:"kubeletConfiguration" doc:"The KubeletConfiguration: for the whole cluster on a control plane, for that node alone on a worker."`
	KubeProxy    domain.Document            `json:"kubeProxyConfiguration" doc:"The KubeProxyConfiguration, for the whole cluster."`
	Upgrade      upgradeSection             `json:"upgrade" doc:"How the node moves to a new image's Kubernetes version."`
	VIP          *vipSection                `json:"vip" switch:"yes" doc:"Makes control_plane_host an address that floats between the control planes. It may be empty."`
	Peers        []string                   `json:"peers" doc:"The control planes' own names or addresses. An init node asks them before it founds a cluster."`
	Bootstrap    string                     `json:"bootstrap" choices:"auto quorum never" doc:"When an init node founds a cluster. auto: when nothing answers. quorum: when most of the peers say that they are blank. never: it only joins. Default: auto."`
	RetireAfter  duration                   `json:"retireAfter" doc:"How long a machine may stay dead before a control plane removes it from the cluster, at least 10m. Default: it stays."`
	Security     securitySection            `json:"security" doc:"Protection for joins."`
	Node         machineSection             `json:"node" doc:"This machine: its name, address, labels and kernel."`
	Firewall     *firewallSection           `json:"firewall" switch:"yes" doc:"Closes every port that the node's role does not need. It may be empty."`
	Registries   map[string]registrySection `json:"registries" doc:"Mirrors, passwords and CAs of registries, by host."`
	Hardening    hardeningSection           `json:"hardening" doc:"The CIS profile, and encryption of Secrets."`
	Backup       backupSection              `json:"backup" doc:"Scheduled backups of etcd and the cluster's keys."`
	Network      *workloads.Network         `json:"network" doc:"The built-in pod network."`
	Storage      workloads.Storage          `json:"storage" doc:"The built-in volumes."`
	LoadBalancer *workloads.LoadBalancer    `json:"loadBalancer" doc:"The built-in load balancer, which is MetalLB in layer 2 mode."`
	Addons       workloads.Addons           `json:"addons" doc:"Manifests and helm charts that a control plane applies once the API is ready."`
	GitOps       *gitopsSection             `json:"gitops" doc:"A git repository that a Job applies, once for each change of these settings."`
	Hub          *hubSection                `json:"hub" doc:"A management cluster to register this one with."`
	Metrics      metricsSection             `json:"metrics" doc:"Prometheus metrics of this node's status."`
	Management   *managementSection         `json:"management" switch:"yes" doc:"Lets a workstation operate this machine, on TCP port 9480 with certificates of the cluster's CA. It may be empty."`
	Console      bool                       `json:"console" doc:"Shows the machine's name, address and state, and what to do, above its login prompt."`
	Update       *updateSection             `json:"update" doc:"Takes signed update files, which bring OS images and cloud-configs. It needs management."`
}

type managementSection struct {
	Enabled *bool `json:"enabled" doc:"false switches the section off. Default: true."`
}

func (m *managementSection) on() bool { return m != nil && (m.Enabled == nil || *m.Enabled) }

type upgradeSection struct {
	DrainTimeout   *duration `json:"drainTimeout" doc:"How long a node may spend evicting its pods before an upgrade or a reboot. 0s evicts nothing. Default: 5m."`
	MaxUnavailable int       `json:"maxUnavailable" doc:"How many workers may be drained or rebooting at once. Each worker goes by its own file. Default: no limit for upgrades, and 1 for the reboot command."`
}

func (b clusterBlock) context(endpoint domain.Endpoint) *domain.ClusterContext {
	c := &domain.ClusterContext{
		Role:     b.Role,
		Token:    b.Token,
		Endpoint: endpoint,
		Kubeadm: domain.Documents{
			Cluster: b.Config.Cluster, Init: b.Config.Init, Join: b.Config.Join,
			Kubelet: b.Config.Kubelet, KubeProxy: b.Config.KubeProxy,
		},
		Env:               b.Env,
		CACerts:           b.CACerts,
		ImportLocalImages: b.ImportLocalImages,
		LocalImagesPath:   b.LocalImagesPath,
		RootPath:          b.Provider.RootPath,
		SpectroContainerd: b.Provider.SpectroContainerd != nil,
		Upgrade:           domain.UpgradeSettings{DrainTimeout: (*time.Duration)(b.Config.Upgrade.DrainTimeout), MaxUnavailable: b.Config.Upgrade.MaxUnavailable},
		VIP:               b.Config.VIP.settings(endpoint),
		Peers:             b.Config.Peers,
		NeverFound:        b.Config.Bootstrap == bootstrapNever,
		FoundByQuorum:     b.Config.Bootstrap == bootstrapQuorum,
		RetireAfter:       time.Duration(b.Config.RetireAfter),
		Security:          b.Config.Security.settings(),
		Backup:            b.Config.Backup.settings(),
		Node:              b.Config.Node.settings(),
		Firewall:          b.Config.Firewall.settings(b.Config.Cluster),
		Registries:        registriesOf(b.Config.Registries),
		Network:           b.Config.Network.Settings(),
		Storage:           b.Config.Storage.Settings(),
		LoadBalancer:      b.Config.LoadBalancer.Settings(),
		Addons:            b.Config.Addons.Settings(),
		GitOps:            b.Config.GitOps.settings(),
		Hub:               b.Config.Hub.settings(),
		Metrics:           b.Config.Metrics.settings(),
		Management:        b.Config.Management.on(),
		Console:           b.Config.Console,
		Update:            b.Config.Update.settings(),
	}
	if c.Firewall != nil && c.Network != nil {
		c.Firewall.CNI = workloads.Flannel
	}
	foldName(c, b.Config.Node.Name)
	foldEndpointName(c)
	b.Config.Hardening.fold(c)
	return c
}

// duration is a time.Duration that is written with its unit.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = duration(parsed)
	return err
}

// Shape describes the `cluster:` block. Callers must not change it.
func Shape() *shape.Shape { return schema().Shape }

var schema = sync.OnceValue(func() *reading.Schema {
	block := shape.Of(reflect.TypeFor[clusterBlock](), func(t reflect.Type) *shape.Shape {
		switch t {
		case reflect.TypeFor[duration]():
			return &shape.Shape{Kind: shape.Duration}
		case reflect.TypeFor[any]():
			// Only a domain.Document holds `any`, and Describe replaces those.
			return &shape.Shape{Kind: shape.Text}
		}
		return nil
	})
	block.At("providerConfig").Open = true
	return upstream.Describe(block)
})
