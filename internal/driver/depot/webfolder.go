package depot

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/throttle"
	"kairos-kubeadm/internal/driver/s3"
	"kairos-kubeadm/internal/driver/web"
	"kairos-kubeadm/internal/machine"
)

const (
	mostRedirects = 5
	busyPatience  = 30 * time.Second
)

// webFolder is a depot on any HTTPS server.
type webFolder struct {
	address *url.URL
	http    *http.Client
}

func newWebFolder(network machine.Network, settings domain.Update, env map[string]string) (webFolder, error) {
	address, err := url.Parse(settings.URL)
	if err != nil || address.Scheme != "https" {
		return webFolder{}, errors.New("update.url is not an HTTPS address")
	}
	transport := web.Transport(settings.CA, env, func() time.Duration { return web.LongestSilence })
	return webFolder{address, &http.Client{Transport: network.HTTP(transport), CheckRedirect: checkRedirect}}, nil
}

func checkRedirect(next *http.Request, before []*http.Request) error {
	switch {
	case next.URL.Scheme != "https":
		return errors.New("it redirects to an address that is not HTTPS")
	case len(before) > mostRedirects:
		return errors.New("it redirects again and again")
	}
	return nil
}

func (f webFolder) GetFrom(ctx context.Context, name string, offset int64) (web.Tail, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.address.JoinPath(name).String(), http.NoBody)
	if err != nil {
		return web.Tail{}, err
	}
	request.Header = web.From(offset)
	// A cache must ask whether an offer still stands.
	request.Header.Set("Cache-Control", "no-cache")
	return throttle.Repeat(ctx, busyPatience, func() (web.Tail, error) {
		response, err := web.Do(f.http, request)
		if err != nil {
			return web.Tail{}, fmt.Errorf("cannot reach %s (%w); check update.url, update.ca and the network", f.address.Host, err)
		}
		if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusPartialContent {
			return web.TailOf(response)
		}
		_ = response.Body.Close()
		answer := fmt.Sprintf("%s answers %d for %s", f.address.Host, response.StatusCode, name)
		switch response.StatusCode {
		case http.StatusNotFound:
			return web.Tail{}, s3.ErrNotFound
		case http.StatusTooManyRequests:
			return web.Tail{}, throttle.Busy(errors.New(answer+"; it is busy, so try again later"), response.Header)
		}
		return web.Tail{}, errors.New(answer + "; check update.url, and see the server's log")
	})
}
