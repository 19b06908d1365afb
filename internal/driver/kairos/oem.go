// Package kairos merges a node's cloud-configs as Kairos will at the next boot.
//
// It uses the parts of Kairos's collector, but not its Scan. That can run a
// template, and a program that can keeps every method of every type: a fifth of our size.
package kairos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kairos-io/kairos-sdk/collector"
	"gopkg.in/yaml.v3"

	"kairos-kubeadm/internal/base/throttle"
)

const (
	// tooLarge is the size from which Kairos passes over a file.
	tooLarge     = 2 << 20
	fetchTimeout = 20 * time.Second
	// longestChain ends a loop of config_urls.
	longestChain = 10
)

// Sources are where the cloud-config comes from.
type Sources struct {
	Dirs []string
	// CommandLine is the file with the kernel's.
	CommandLine string
	// Warn is told of what is left out, which Kairos does in silence.
	Warn func(message string)
	// Offline has Merge return ErrRemote rather than fetch anything. Whole has it fail rather than leave anything out.
	Offline, Whole bool
	// Unfetched, if set, is told of each file with a config_url, which is then left out.
	Unfetched func(file string)
}

// ErrRemote says that a part of the cloud-config is behind a config_url.
var ErrRemote = errors.New("the cloud-config has a config_url")

// Merge returns the text that the Kairos agent would send.
func (s Sources) Merge(ctx context.Context) (string, error) {
	parts := s.files()
	if boot, err := collector.ParseCmdLine(s.CommandLine, func(data []byte) ([]byte, error) { return data, nil }); err == nil {
		parts = append(parts, boot)
	}
	merged := &collector.Config{}
	for _, part := range parts {
		if err := s.addRemote(ctx, part, longestChain); err != nil {
			return "", err
		}
		if err := merged.MergeConfig(part); err != nil {
			return "", fmt.Errorf("merge %s with the files before it: %w", part.Sources[0], err)
		}
	}
	return merged.String()
}

func (s Sources) files() (parts []*collector.Config) {
	for _, dir := range s.Dirs {
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			info, err := os.Stat(path)
			if ext := filepath.Ext(path); err != nil || !info.Mode().IsRegular() || info.Size() >= tooLarge || ext != ".yaml" && ext != ".yml" {
				return nil //nolint:nilerr // Kairos passes over these.
			}
			if text, _ := os.ReadFile(path); collector.HasValidHeader(string(text)) {
				part := &collector.Config{Sources: []string{path}}
				// Kairos keeps what it could read. The config checks name the broken line.
				_ = yaml.Unmarshal(text, &part.Values)
				parts = append(parts, part)
			}
			return nil
		})
	}
	return parts
}

// addRemote merges in what a part's config_url leads to. No message shows the URL, which may hold a secret.
func (s Sources) addRemote(ctx context.Context, part *collector.Config, hopsLeft int) error {
	url := part.ConfigURL()
	switch {
	case url == "":
		return nil
	case s.Unfetched != nil:
		s.Unfetched(part.Sources[0])
		return nil
	case s.Offline:
		return ErrRemote
	case strings.Contains(url, "{{") || strings.Contains(url, "}}"):
		return fmt.Errorf("%s: config_url is a template, which only Kairos fills in; reboot to have the cloud-config read, or write the URL out", part.Sources[0])
	case hopsLeft == 0:
		return fmt.Errorf("%s: config_url leads in a circle; remove it from the last file", part.Sources[0])
	}
	text, ok := fetch(ctx, url)
	if !ok || !collector.HasValidHeader(string(text)) {
		if s.Whole {
			return errors.New(part.Sources[0] + ": config_url gives no cloud-config now")
		}
		s.Warn(part.Sources[0] + ": config_url gives no cloud-config now, so it is left out, as it would be at boot")
		return ctx.Err()
	}
	remote := &collector.Config{Sources: []string{url}}
	if yaml.Unmarshal(text, &remote.Values) != nil {
		return fmt.Errorf("%s: what config_url leads to is not YAML; check it with `kairos-kubeadm validate`", part.Sources[0])
	}
	// Its own faults are reported under the file that led to it.
	named := &collector.Config{Sources: part.Sources[:1:1], Values: remote.Values}
	if err := s.addRemote(ctx, named, hopsLeft-1); err != nil {
		return err
	}
	remote.Values, remote.Sources = named.Values, append(remote.Sources, named.Sources[1:]...)
	return part.MergeConfig(remote)
}

func fetch(ctx context.Context, url string) (text []byte, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	text, err := throttle.Repeat(ctx, fetchTimeout, func() ([]byte, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return nil, err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		switch response.StatusCode {
		case http.StatusOK:
			return io.ReadAll(response.Body)
		case http.StatusTooManyRequests:
			return nil, throttle.Busy(errors.New(response.Status), response.Header)
		}
		return nil, errors.New(response.Status)
	})
	return text, err == nil
}
