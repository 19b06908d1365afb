package discovery

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"kairos-kubeadm/internal/base/throttle"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/machine"
)

// FromFile reads kubeadm's discovery file: a kubeconfig at a path or an HTTPS URL, which may have no context.
func FromFile(ctx context.Context, m machine.Machine, place string) (*rest.Config, error) {
	data, err := m.Disk.ReadFile(place)
	if strings.HasPrefix(place, "https://") {
		data, err = download(ctx, m.Network, place)
	}
	if err != nil {
		return nil, fmt.Errorf("read discovery.file: %w", err)
	}
	return kube.ParseKubeconfig(m.Disk, data)
}

func download(ctx context.Context, network machine.Network, url string) ([]byte, error) {
	const patience = 10 * time.Second
	return throttle.Repeat(ctx, patience, func() ([]byte, error) { return downloadOnce(ctx, network, url) })
}

func downloadOnce(ctx context.Context, network machine.Network, url string) ([]byte, error) {
	const largest = 1 << 20
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Timeout: 30 * time.Second, Transport: network.HTTP(&http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true})}).Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		err := fmt.Errorf("the server answers %s", response.Status)
		if response.StatusCode == http.StatusTooManyRequests {
			err = throttle.Busy(err, response.Header)
		}
		return nil, err
	}
	return io.ReadAll(io.LimitReader(response.Body, largest))
}
