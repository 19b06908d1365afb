package builtin

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/manifest"
)

// setting is the JSON text under a key of an add-on's ConfigMap.
func setting(t *testing.T, text, key string) string {
	t.Helper()
	objects, err := manifest.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	var configMap struct{ Data map[string]string }
	i := slices.IndexFunc(objects, func(o manifest.Object) bool { return o.Kind == "ConfigMap" })
	if err := json.Unmarshal(objects[i].JSON, &configMap); err != nil {
		t.Fatal(err)
	}
	return configMap.Data[key]
}

func TestEveryBlankIsFilledAndEveryImageUsed(t *testing.T) {
	all := domain.ClusterContext{Network: &domain.Network{}, Storage: &domain.Storage{}, LoadBalancer: &domain.LoadBalancer{}}
	for name, text := range Manifests(all, domain.DefaultPodSubnet) {
		objects, err := manifest.Parse(text)
		if blank := regexp.MustCompile(`<[a-z-]+>`).FindString(text); err != nil || blank != "" {
			t.Errorf("%s: %v, with the blank %q", name, err, blank)
		}
		for _, object := range objects {
			for _, image := range object.Images() {
				if !slices.Contains(Images(), image) {
					t.Errorf("%s has %s, which the image build would not pull", object.Ref, image)
				}
			}
		}
	}
	if got := ImagesFor(all); !slices.Equal(got, Images()) || len(ImagesFor(domain.ClusterContext{})) > 0 {
		t.Errorf("the add-ons use %q", got)
	}
}

func TestFlannelFollowsTheRanges(t *testing.T) {
	for podSubnet, want := range map[string]string{
		"10.5.0.0/16":                 `{"EnableIPv4":true,"EnableIPv6":false,"Network":"10.5.0.0/16","Backend":{"Type":"wireguard"}}`,
		"2001:db8::/56":               `{"EnableIPv4":false,"EnableIPv6":true,"IPv6Network":"2001:db8::/56","Backend":{"Type":"wireguard"}}`,
		"2001:db8::/56,10.244.0.0/16": `{"EnableIPv4":true,"EnableIPv6":true,"Network":"10.244.0.0/16","IPv6Network":"2001:db8::/56","Backend":{"Type":"wireguard"}}`,
	} {
		if got := setting(t, flannel(domain.Network{Backend: "wireguard"}, podSubnet), "net-conf.json"); got != want {
			t.Errorf("%s gives %s", podSubnet, got)
		}
	}
}

func TestAPathStaysText(t *testing.T) {
	const path = `/opt/a "b" <default> $(x) \ '#: ü`
	text := localPath(domain.Storage{Path: path})
	var config struct{ NodePathMap []struct{ Paths []string } }
	if err := json.Unmarshal([]byte(setting(t, text, "config.json")), &config); err != nil || config.NodePathMap[0].Paths[0] != path || strings.Contains(setting(t, text, "setup"), "$(x)") {
		t.Errorf("got %+v, %v", config, err)
	}
}
