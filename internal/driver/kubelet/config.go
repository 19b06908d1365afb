package kubelet

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/memo"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/machine"
)

// Config is the part of the kubelet's configuration that concerns its host.
type Config struct {
	CgroupDriver       string  `json:"cgroupDriver"`
	FailSwapOn         *bool   `json:"failSwapOn"`
	HealthzBindAddress string  `json:"healthzBindAddress"`
	HealthzPort        *int    `json:"healthzPort"`
	ResolvConf         *string `json:"resolvConf"`
	// Whole is all of it. It must not be changed.
	Whole domain.Document `json:"-"`
}

// ReadConfig reads the kubelet's config.yaml, and reports whether there is one.
func ReadConfig(disk machine.Disk, path string) (config Config, found bool) {
	data, err := disk.ReadFile(path)
	if err == nil {
		config, err = decodeConfig(data)
	}
	return config, err == nil && len(data) > 0
}

var decodeConfig = memo.Of(func(data []byte) (config Config, err error) {
	err = errors.Join(yaml.Unmarshal(data, &config), yaml.Unmarshal(data, &config.Whole))
	return config, err
})

// Check is nil if the kubelet says that it is healthy, or has its health port switched off.
func (c Config) Check(ctx context.Context, network machine.Network) error {
	const defaultPort = 10248
	port := *cmp.Or(c.HealthzPort, new(defaultPort))
	if port == 0 {
		return nil
	}
	return network.Probe(ctx, "http://"+net.JoinHostPort(cmp.Or(c.HealthzBindAddress, "127.0.0.1"), strconv.Itoa(port))+"/healthz")
}

// NodeName is the name in the certificate of the kubelet's kubeconfig, or "".
func NodeName(disk machine.Disk, kubeconfig string) string {
	if name, isNode := strings.CutPrefix(pki.Subject(kube.ClientCertificate(disk, kubeconfig)).CommonName, "system:node:"); isNode {
		return name
	}
	return ""
}
