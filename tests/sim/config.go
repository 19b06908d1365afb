package sim

import (
	"encoding/json"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/config/settings"
)

var (
	oldVersion = domain.Version{Major: 1, Minor: 34, Patch: 1}
	newVersion = domain.Version{Major: 1, Minor: 35, Patch: 1}
)

// setting is the value of a component's one option.
type setting string

const (
	goodSetting setting = "good"
	// badSetting keeps its component from ever becoming healthy.
	badSetting setting = "bad"
)

// cloudConfig lists peers, so that a wiped init node looks for them. Their addresses are never dialled.
func cloudConfig(role domain.Role) *domain.ClusterContext {
	return &domain.ClusterContext{
		Role: role, Token: "simulated-token", Endpoint: domain.Endpoint{Host: "192.0.2.10", Port: domain.DefaultAPIPort},
		Peers: []string{"192.0.2.1:6443"}, Backup: domain.BackupSettings{Disabled: true},
	}
}

// withSettings changes etcd, the API server and the kubelet, in the order in which they are restarted.
func withSettings(config domain.ClusterContext, apiServer setting) *domain.ClusterContext {
	option := func(value setting) []any { return []any{map[string]any{"name": "option", "value": string(value)}} }
	config.Kubeadm.Cluster, config.Kubeadm.Kubelet = domain.Document{}, domain.Document{"podLogsDir": string(goodSetting)}
	config.Kubeadm.Cluster.Set(option(goodSetting), "etcd", "local", "extraArgs")
	config.Kubeadm.Cluster.Set(option(apiServer), "apiServer", "extraArgs")
	return &config
}

// settingFor is the option that shared gives the component of a file.
func settingFor(name fileName, shared settings.Shared) setting {
	var args any
	switch name {
	case kubeletConfig:
		return setting(shared.Kubelet.Text("podLogsDir"))
	case etcdPod:
		args = shared.Cluster.Get("etcd", "local", "extraArgs")
	case apiServerPod:
		args = shared.Cluster.Get("apiServer", "extraArgs")
	}
	list, _ := args.([]any)
	for _, arg := range list {
		if fields, _ := arg.(map[string]any); fields["name"] == "option" {
			return setting(domain.Document(fields).Text("value"))
		}
	}
	return ""
}

// storedSettings are what kubeadm init stores for config.
func storedSettings(config domain.ClusterContext, version domain.Version) (shared settings.Shared, err error) {
	documents, err := render.Shared(config, version)
	if err != nil {
		return shared, err
	}
	encoded, err := json.Marshal(settings.Shared{Cluster: documents.Cluster, Kubelet: documents.Kubelet, KubeProxy: documents.KubeProxy})
	if err != nil {
		return shared, err
	}
	return shared, json.Unmarshal(encoded, &shared)
}
