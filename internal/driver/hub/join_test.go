package hub

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/tests/hubtest"
)

func TestJoinMakesTheEntriesOnce(t *testing.T) {
	p := newPair(t)
	p.must(p.join())
	p.mustBeRegistered()
	want := fmt.Sprintf(`{"bearerToken":%q,"tlsClientConfig":{"caData":%q}}`, p.member.Data(tokenPath, "token"), base64.StdEncoding.EncodeToString([]byte(p.member.CA)))
	if got := p.hub.Data(argoPath, "config"); got != want || p.hub.Data(argoPath, "server") != p.request.Address {
		t.Errorf("got %v with %s", p.hub.Get(argoPath), got)
	}
	if profile := p.hub.Get(profilePath); profile.Text("spec", "clusterManager", "name") != profile.Text("metadata", "labels", managerLabel) ||
		profile.Text("metadata", "labels", "region") != "north" || profile.Text("status", "version", "kubernetes") != "v1.34.3" {
		t.Errorf("got %v", profile)
	}
	if record := fmt.Sprint(p.member.Get(recordPath)); strings.Contains(record, "hush") {
		t.Errorf("the record holds a token: %s", record)
	}
	writes := p.member.Writes() + p.hub.Writes()
	p.must(p.join())
	if more := p.member.Writes() + p.hub.Writes() - writes; more > 0 {
		t.Errorf("a settled registration made %d writes", more)
	}
}

func TestJoinResumesAfterAnyWrite(t *testing.T) {
	for n := 0; ; n++ {
		p := newPair(t)
		mend := p.cutAfter(n)
		if p.join() == nil {
			p.mustBeRegistered()
			return
		}
		if p.record().Complete {
			t.Errorf("it counts as complete after %d writes", n)
		}
		mend()
		p.must(p.join())
		p.mustBeRegistered()
	}
}

func TestJoinWaitsForBothSides(t *testing.T) {
	for name, notYet := range map[string]func(*pair){
		"the member's RBAC": func(p *pair) { once(p.member, http.MethodGet, hubtest.AdminRole, http.StatusNotFound, func() {}) },
		"the hub's CRD":     func(p *pair) { once(p.hub, http.MethodGet, hubtest.ProfileAPI, http.StatusNotFound, func() {}) },
		"the hub's RBAC":    func(p *pair) { once(p.hub, http.MethodGet, argoPath, http.StatusForbidden, func() {}) },
		"a busy member":     func(p *pair) { once(p.member, http.MethodPost, "/configmaps", http.StatusTooManyRequests, func() {}) },
		"a busy hub":        func(p *pair) { once(p.hub, http.MethodPost, "/argocd/secrets", http.StatusTooManyRequests, func() {}) },
		"its namespace":     func(p *pair) { once(p.hub, http.MethodPost, "/argocd/secrets", http.StatusNotFound, func() {}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPair(t)
			notYet(p)
			p.must(p.join())
			p.mustBeRegistered()
		})
	}
}

func TestJoinChangesNothingUntilBothSidesAreReady(t *testing.T) {
	refuse := func(code int) func(*pair) {
		return func(p *pair) { p.hub.Intercept(func(*http.Request) int { return code }) }
	}
	for want, spoil := range map[string]func(*pair){
		"install that CRD":          func(p *pair) { p.hub.Delete(hubtest.ProfileAPI) },
		"there is no ClusterRole":   func(p *pair) { p.member.Delete(hubtest.AdminRole) },
		"grant the rights":          refuse(http.StatusForbidden),
		"does not accept the crede": refuse(http.StatusUnauthorized),
		"the hub is not trusted": func(p *pair) {
			var err error
			p.Hub, err = Connect(linux.Network{}, domain.HubAccess{Server: p.hub.URL, Token: hubtest.Token}, nil, nil)
			p.must(err)
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			p := newPair(t)
			p.Patience = 3 * time.Second
			spoil(p)
			writes := p.member.Writes() + p.hub.Writes()
			if err := p.join(); err == nil || !strings.Contains(err.Error(), want) || p.member.Writes()+p.hub.Writes() != writes {
				t.Errorf("got %v, with %v and %v", err, p.member.Paths(ourName), p.hub.Paths("shop"))
			}
		})
	}
}

func TestOthersEntriesAreNeverOverwritten(t *testing.T) {
	for _, path := range []string{argoPath, secretPath, profilePath} {
		for _, owner := range []string{"", "other-id"} {
			for _, late := range []bool{false, true} {
				t.Run(fmt.Sprint(path, owner, late), func(t *testing.T) {
					t.Parallel()
					p := newPair(t)
					theirs := domain.Document{}
					theirs.Set(owner, "metadata", "annotations", idAnnotation)
					if put := func() { p.hub.Put(path, theirs) }; late {
						once(p.hub, http.MethodPost, path[:strings.LastIndex(path, "/")], 0, put)
					} else {
						put()
					}
					if taken, ok := errors.AsType[*TakenError](p.join()); !ok || taken.ClusterID != owner {
						t.Fatalf("got %v", taken)
					}
					p.must(p.Revoke(t.Context()))
					p.must(p.Clean(t.Context()))
					if left := p.hub.Paths("shop"); !slices.Equal(left, []string{path}) || p.hub.Get(path).Get("metadata", "labels") != nil {
						t.Errorf("the hub has %v, with %v", left, p.hub.Get(path))
					}
				})
			}
		}
	}
}

func TestARenameKeepsWhatOthersAdded(t *testing.T) {
	p := newPair(t)
	p.must(p.join())
	edited := p.hub.Get(argoPath)
	edited.Set("2", "metadata", "labels", "wave")
	edited.Set(base64.StdEncoding.EncodeToString([]byte("retail")), "data", "project")
	p.hub.Put(argoPath, edited)

	p.request.Name, p.request.Labels, p.request.ProfileNamespace = "shop-2", map[string]string{"till": "new"}, ""
	p.must(p.join())
	const renamed = argoPath + "-2"
	if got := p.hub.Paths("shop"); !slices.Equal(got, []string{renamed}) || !p.record().Complete {
		t.Fatalf("the hub has %v, and the record is %+v", got, p.record())
	}
	labels := fmt.Sprint(p.hub.Get(renamed).Get("metadata", "labels"))
	if labels != "map["+argoCDLabel+":cluster till:new wave:2]" || p.hub.Data(renamed, "project") != "retail" || p.hub.Data(renamed, "name") != "shop-2" {
		t.Errorf("got %v", p.hub.Get(renamed))
	}
}

func TestANewHubLocksTheFormerOneOut(t *testing.T) {
	p := newPair(t)
	p.must(p.join())
	former := p.hub
	p.hub = hubtest.New(t, "new-hub-id")
	formerServer, said := p.Hub.Server(), ""
	p.Hub, p.Say = connect(t, p.hub), func(format string, args ...any) { said += fmt.Sprintf(format, args...) }
	p.request.ArgoCDNamespace = "elsewhere"
	p.must(p.join())
	p.request.ArgoCDNamespace = "argocd"
	p.must(p.join())
	p.mustBeRegistered()
	if strings.Count(said, formerServer) != 1 || !strings.Contains(said, "Secret argocd/cluster-shop, Secret fleet/shop, ClusterProfile fleet/shop") {
		t.Errorf("it said %q", said)
	}
	if former.Data(secretPath, "token") == p.member.Data(tokenPath, "token") {
		t.Error("the former hub's token is still the account's")
	}
}

func TestLostEntriesAndAChangedRoleAreMended(t *testing.T) {
	p := newPair(t)
	p.must(p.join())
	p.hub.Delete(profilePath)
	p.member.Delete(tokenPath)
	p.member.Put(rbac+"/clusterroles/view", domain.Document{})
	p.request.ClusterRole = "view"
	p.must(p.join())
	p.mustBeRegistered()
	if role := p.member.Get(bindingPath).Text("roleRef", "name"); role != "view" {
		t.Errorf("the hub has the role %s", role)
	}
}

func TestAStaleNodeWritesNothing(t *testing.T) {
	p := newPair(t)
	p.asNode()
	p.must(Note(t.Context(), p.Member, File{Node: "cp2", Fingerprint: "newer"}))
	before := p.hub.Writes()
	if err := p.join(); !errors.Is(err, ErrOvertaken) || p.hub.Writes() > before {
		t.Errorf("got %v and %v", err, p.hub.Paths("shop"))
	}
}
