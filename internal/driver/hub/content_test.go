package hub

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"kairos-kubeadm/domain"
)

// setArgoCDConfig edits the entry as the hub's administrator would.
func (p *pair) setArgoCDConfig(text string) {
	entry := p.hub.Get(argoPath)
	entry.Set(base64.StdEncoding.EncodeToString([]byte(text)), "data", "config")
	p.hub.Put(argoPath, entry)
}

func (p *pair) argoCDConfig(path string) (config domain.Document) {
	p.t.Helper()
	p.must(json.Unmarshal([]byte(p.hub.Data(path, "config")), &config))
	return config
}

func TestArgoCDsOwnSettingsAreKept(t *testing.T) {
	p := newPair(t)
	p.must(p.join())
	p.setArgoCDConfig(`{"proxyUrl": "socks5://gate:1080", "disableCompression": true, "bearerToken": "stale",
		"tlsClientConfig": {"insecure": true, "serverName": "inner", "future": 1}}`)
	want := fmt.Sprintf(`{"bearerToken":%q,"disableCompression":true,"proxyUrl":"socks5://gate:1080","tlsClientConfig":{"caData":%q,"future":1,"serverName":"inner"}}`,
		p.member.Data(tokenPath, "token"), base64.StdEncoding.EncodeToString([]byte(p.member.CA)))
	p.must(p.join())
	if got := p.hub.Data(argoPath, "config"); got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}

	// Argo CD writes the same settings in its own way.
	p.setArgoCDConfig(strings.Replace(want, `"future":1`, `"insecure": false, "future": 1`, 1))
	writes := p.hub.Writes()
	if p.must(p.join()); p.hub.Writes() != writes {
		t.Errorf("a sound entry was written again: %s", p.hub.Data(argoPath, "config"))
	}

	p.request.Name, p.request.Address, p.request.Trust = "shop-2", "https://public.example.com", &Trust{}
	p.must(p.join())
	if got := p.argoCDConfig(argoPath + "-2"); got.Text("proxyUrl") != "socks5://gate:1080" ||
		got.Get("tlsClientConfig", "caData") != nil || got.Get("tlsClientConfig", "serverName") != nil {
		t.Errorf("under a new name and address it has %v", got)
	}
}

func TestADamagedArgoCDConfigIsMended(t *testing.T) {
	for _, damaged := range []string{"", "null", "[]", `{"proxyUrl":`, `{"tlsClientConfig": 7}`} {
		p := newPair(t)
		p.must(p.join())
		want := p.hub.Data(argoPath, "config")
		p.setArgoCDConfig(damaged)
		if p.must(p.join()); p.hub.Data(argoPath, "config") != want {
			t.Errorf("%q became %s", damaged, p.hub.Data(argoPath, "config"))
		}
	}
}

func TestWhatOthersAddToAProfileIsKept(t *testing.T) {
	p := newPair(t)
	p.must(p.join())
	var status domain.Document
	p.must(json.Unmarshal([]byte(`{"properties": [{"name": "floor", "value": "2"}], "accessProviders": [{"name": "other"}, {"name": "secretreader", "cluster": {
		"server": "https://stale", "proxy-url": "socks5://gate:1080", "insecure-skip-tls-verify": true,
		"extensions": [{"name": "theirs"}, {"name": "client.authentication.k8s.io/exec", "extension": {"clusterName": "stale", "key": "kept"}}]}}]}`), &status))
	profile := p.hub.Get(profilePath)
	profile.Set(map[string]any(status), "status")
	profile.Set("kept", "spec", "future")
	p.hub.Put(profilePath, profile)

	for _, name := range []string{"shop", "shop-2"} {
		p.request.Name = name
		p.must(p.join())
		want := fmt.Sprintf(`{"accessProviders":[{"name":"other"},{"cluster":{"certificate-authority-data":%q,`+
			`"extensions":[{"name":"theirs"},{"extension":{"clusterName":%q,"key":"kept"},"name":"client.authentication.k8s.io/exec"}],`+
			`"proxy-url":"socks5://gate:1080","server":%q},"name":"secretreader"}],"properties":[{"name":"floor","value":"2"}],"version":{"kubernetes":"v1.34.3"}}`,
			base64.StdEncoding.EncodeToString([]byte(p.member.CA)), name, p.request.Address)
		if got := p.hub.Get(strings.TrimSuffix(profilePath, "shop") + name); encode(got.Get("status")) != want || got.Text("spec", "future") != "kept" {
			t.Errorf("got  %s\nwant %s", encode(got), want)
		}
	}
}

func TestTheRecordKeepsWhatANewerReleaseAdded(t *testing.T) {
	p := newPair(t)
	p.member.Put(recordPath, domain.Document{"data": map[string]any{"other": "kept", recordKey: `{"future":{"a":1},"complete":true,"byCommand":true}`}})
	p.asNode()
	stored := p.member.Get(recordPath)
	if stored.Text("data", "other") != "kept" || !strings.Contains(stored.Text("data", recordKey), `"future":{"a":1}`) || p.record().ByCommand {
		t.Errorf("got %v", stored)
	}
}
