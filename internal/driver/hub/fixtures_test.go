package hub

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/tests/fakeapi"
	"kairos-kubeadm/tests/hubtest"
)

const (
	argoPath    = "/api/v1/namespaces/argocd/secrets/cluster-shop"
	secretPath  = "/api/v1/namespaces/fleet/secrets/shop"
	profilePath = hubtest.ProfileAPI + "/namespaces/fleet/clusterprofiles/shop"
)

// pair is a member, its hub and what the member asks for.
type pair struct {
	Link
	t           *testing.T
	member, hub *hubtest.Cluster
	request     Request
}

func connect(t *testing.T, c *hubtest.Cluster) *kube.Client {
	t.Helper()
	client, err := Connect(linux.Network{}, domain.HubAccess{Server: c.URL, CA: c.CA, Token: hubtest.Token}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func newPair(t *testing.T) *pair { return memberOf(t, hubtest.New(t, "hub-id"), "shop-id") }

func memberOf(t *testing.T, hub *hubtest.Cluster, id string) *pair {
	p := &pair{t: t, member: hubtest.New(t, id), hub: hub, request: Request{ByCommand: true, Registration: domain.Registration{
		Name: "shop", Address: "https://shop.example.com:6443", ClusterRole: domain.DefaultHubRole,
		Labels: map[string]string{"region": "north"}, ArgoCDNamespace: "argocd", ProfileNamespace: "fleet",
	}}}
	p.Link = Link{Member: connect(t, p.member), Hub: connect(t, hub), Patience: time.Minute, Say: t.Logf}
	return p
}

func (p *pair) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *pair) join() error { return p.Join(p.t.Context(), p.request) }

// asNode makes the request that of a control plane's newest section.
func (p *pair) asNode() {
	p.request.ByCommand = false
	p.must(Note(p.t.Context(), p.Member, File{Node: "cp1", Fingerprint: Fingerprint(p.hub.URL, p.request.Registration)}))
}

func (p *pair) record() Record {
	record, err := ReadRecord(p.t.Context(), p.Member)
	p.must(err)
	return record
}

func (p *pair) mustBeRegistered() {
	p.t.Helper()
	token := p.member.Data(secretFor(p.request.TokenLifetime > 0), "token")
	if !p.member.Accepts(token) || p.hub.Data(secretPath, "token") != token || !strings.Contains(p.hub.Data(argoPath, "config"), `"`+token+`"`) {
		p.t.Errorf("the hub does not have the token %q", token)
	}
	if p.hub.Get(profilePath).Get("status", "accessProviders") == nil || p.member.Get(bindingPath) == nil || !p.record().Complete {
		p.t.Errorf("the registration is not whole: %v, %+v", p.hub.Get(profilePath), p.record())
	}
}

func (p *pair) mustHaveLeft() {
	p.t.Helper()
	if entries, own := p.hub.Paths("shop"), p.member.Paths(ourName); len(entries) > 0 || len(own) != 1 || own[0] != recordPath {
		p.t.Errorf("there remain %v and %v", entries, own)
	}
	if record := p.record(); !record.Left || len(record.Entries) > 0 {
		p.t.Errorf("the record is %+v", record)
	}
}

// cutAfter refuses all writes on both sides after the first n, in a way that is not retried.
func (p *pair) cutAfter(n int) (mend func()) {
	var writes atomic.Int64
	cut := func(r *http.Request) int {
		if r.Method != http.MethodGet && r.URL.Path != fakeapi.TokenReviews && writes.Add(1) > int64(n) {
			return http.StatusUnauthorized
		}
		return 0
	}
	p.member.Intercept(cut)
	p.hub.Intercept(cut)
	return func() {
		p.member.Intercept(nil)
		p.hub.Intercept(nil)
	}
}

// once runs do before the first request for a path that ends in suffix, and answers that with code unless it is 0.
func once(c *hubtest.Cluster, method, suffix string, code int, do func()) {
	var done atomic.Bool
	c.Intercept(func(r *http.Request) int {
		if r.Method != method || !strings.HasSuffix(r.URL.Path, suffix) || done.Swap(true) {
			return 0
		}
		do()
		return code
	})
}

const (
	recordPath = system + "/configmaps/" + ourName
	recordKey  = "record.json"
)
