package lab

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"kairos-kubeadm/tests/lab/command"
	"kairos-kubeadm/tests/lab/image"
)

// Charts is where an image keeps its charts.
const Charts = "usr/share/kairos-kubeadm/charts"

// PackageChart has the real helm make a chart's file of its source.
func PackageChart(ctx context.Context, source fs.FS) ([]byte, error) {
	helm, err := image.Helm(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "chart")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir+"/source", source); err != nil {
		return nil, err
	}
	if err := command.Run(ctx, helm, "package", dir+"/source", "--destination", dir); err != nil {
		return nil, err
	}
	files, _ := filepath.Glob(dir + "/*.tgz")
	if len(files) != 1 {
		return nil, errors.New("helm has made no chart")
	}
	return os.ReadFile(files[0])
}

// Page is what a web server at a numeric address says to a machine on the lab's network that is in no cluster.
func (l *Lab) Page(ctx context.Context, host string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+host+"/", nil)
	if err != nil {
		return "", err
	}
	client := http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{DialContext: l.Dial, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return strings.TrimSpace(string(page)), err
}
