package discovery

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"kairos-kubeadm/internal/base/throttle"
)

// FromFile reads kubeadm's discovery file: a kubeconfig at a path or an HTTPS URL, which may have no context.
func FromFile(ctx context.Context, place string) (*rest.Config, error) {
	file, err := clientcmd.LoadFromFile(place)
	if strings.HasPrefix(place, "https://") {
		var data []byte
		if data, err = download(ctx, place); err == nil {
			file, err = clientcmd.Load(data)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read discovery.file: %w", err)
	}
	overrides := &clientcmd.ConfigOverrides{}
	if file.Contexts[file.CurrentContext] == nil {
		for _, cluster := range file.Clusters {
			overrides.ClusterInfo = *cluster
		}
	}
	return clientcmd.NewDefaultClientConfig(*file, overrides).ClientConfig()
}

func download(ctx context.Context, url string) ([]byte, error) {
	const patience = 10 * time.Second
	return throttle.Repeat(ctx, patience, func() ([]byte, error) { return downloadOnce(ctx, url) })
}

func downloadOnce(ctx context.Context, url string) ([]byte, error) {
	const largest = 1 << 20
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Timeout: 30 * time.Second}).Do(request)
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
