package workloads

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/config/shape"
	"kairos-kubeadm/internal/config/upstream"
)

const (
	defaultChartTimeout = 5 * time.Minute
	longestChartTimeout = time.Hour
	// longestRelease is helm's limit.
	longestRelease = 53
)

// Chart is one of `addons.charts`.
type Chart struct {
	Chart      string          `json:"chart" required:"yes" doc:"The path of a .tgz file, an oci:// or https:// URL, or a chart's name in repository."`
	Repository string          `json:"repository" doc:"The URL of a chart repository."`
	Version    string          `json:"version" doc:"The chart's exact version, for an OCI registry or a repository."`
	Namespace  string          `json:"namespace" doc:"The release's namespace, which is created. Default: default."`
	Values     shape.YAML      `json:"values" doc:"The chart's values."`
	Timeout    metav1.Duration `json:"timeout" doc:"How long helm waits for a hook, or for an upgrade's workloads. Default: 5m."`
}

func chartsOf(sections map[string]Chart) map[string]domain.Chart {
	if len(sections) == 0 {
		return nil
	}
	charts := map[string]domain.Chart{}
	for name, c := range sections {
		charts[name] = domain.Chart{
			Chart: c.Chart, Repository: c.Repository, Version: c.Version, Namespace: cmp.Or(c.Namespace, "default"),
			Values: string(c.Values), Timeout: cmp.Or(c.Timeout.Duration, defaultChartTimeout),
		}
	}
	return charts
}

var (
	chartName    = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)
	chartVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?$`)
)

func (l checker) checkCharts() {
	addons := l.Config.Get("addons")
	for _, chart := range addons.Get("charts").All() {
		switch {
		case chart.Refused:
			continue
		case len(chart.Name) > longestRelease || validation.IsDNS1123Subdomain(chart.Name) != nil:
			l.Refuse(chart, "this cannot name a helm release", "use up to 53 lower-case letters, digits and hyphens")
		case addons.Get("manifests", chart.Name) != nil:
			l.Refuse(chart, "an add-on under manifests has the same name", "rename one of the two")
		}
		if e := chart.Get("namespace"); e.Text() != "" && validation.IsDNS1123Label(e.Text()) != nil {
			l.Refuse(e, l.Quote(e.Text())+" cannot name a namespace", "use up to 63 lower-case letters, digits and hyphens")
		}
		if e := chart.Get("version"); e.Text() != "" && !chartVersion.MatchString(e.Text()) {
			l.Refuse(e, l.Quote(e.Text())+" is not one exact version", "write it like 1.2.0, so that every site gets the same")
		}
		e := chart.Get("timeout")
		if timeout, err := time.ParseDuration(e.Text()); err == nil && (timeout < time.Second || timeout > longestChartTimeout) {
			l.Refuse(e, l.Quote(e.Text())+" is out of range", "write a duration from 1s to 1h")
		}
		l.checkChartSource(chart)
	}
}

// checkChartSource quotes no URL, which may hold a password.
func (l checker) checkChartSource(chart *reading.Entry) {
	e, repository, version := chart.Get("chart"), chart.Get("repository"), chart.Get("version")
	isURL := func(e *reading.Entry, schemes ...string) bool {
		u, err := url.Parse(e.Text())
		if err == nil && u.User != nil {
			l.Refuse(e, "the URL holds a user or a password", "give them for its host under registries")
			return true
		}
		for _, scheme := range schemes {
			if err == nil && strings.HasPrefix(e.Text(), scheme+"://") && upstream.IsRegistryHost(u.Host) {
				return true
			}
		}
		return false
	}
	needsVersion := false
	switch text := e.Text(); {
	case text == "":
		return
	case repository != nil && repository.Value != "":
		if needsVersion = true; !repository.Refused && !isURL(repository, "https", "http") {
			l.Refuse(repository, "this is not a repository's URL", "write it like https://charts.example.com; for an OCI registry, put the whole oci:// URL in chart")
		}
		if !chartName.MatchString(text) {
			l.Refuse(e, "with a repository, this must be the chart's bare name", "write it like shop, or remove repository")
		}
	case isURL(e, "oci"):
		needsVersion = !strings.Contains(path.Base(text), ":")
	case isURL(e, "https", "http") || path.IsAbs(text) && strings.HasSuffix(text, ".tgz") && !strings.Contains(text, "\n"):
		if version.Text() != "" {
			l.Refuse(version, "the chart is one file, which has its own version", "remove it")
		}
	default:
		l.Refuse(e, "this does not say where the chart is", "write the absolute path of a .tgz file from `helm package`, or an oci:// URL, or add repository")
	}
	if needsVersion && (version == nil || version.Value == "") {
		l.Refuse(chart.Child("version", chart.Position), "missing or empty", "add the chart's exact version, so that every site gets the same")
	}
}
