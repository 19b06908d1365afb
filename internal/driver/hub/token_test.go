package hub

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/tests/fakeapi"
)

const month = 720 * time.Hour

// registeredFor gives script a registered pair, on a clock that sleeping moves at once.
func registeredFor(t *testing.T, lifetime time.Duration, script func(*pair)) {
	p := newPair(t)
	p.Member, p.Hub = kube.Over(&p.member.Server, p.member.URL, ""), kube.Over(&p.hub.Server, p.hub.URL, "")
	p.request.TokenLifetime = lifetime
	synctest.Test(t, func(t *testing.T) {
		p.t = t
		p.must(p.join())
		script(p)
	})
}

func (p *pair) hubsToken() string { return p.hub.Data(secretPath, "token") }

func (p *pair) mustFind(want TokenState) {
	p.t.Helper()
	if got, err := CheckToken(p.t.Context(), p.Member, p.record()); got != want || err != nil {
		p.t.Fatalf("the token is %q (%v), want %q", got, err, want)
	}
}

// mustHeal checks that one attempt mends a state, and that another writes nothing.
func (p *pair) mustHeal(from TokenState) {
	p.t.Helper()
	p.mustFind(from)
	p.must(p.join())
	p.mustBeRegistered()
	writes := p.member.Writes() + p.hub.Writes()
	p.mustFind("")
	if p.must(p.join()); p.member.Writes()+p.hub.Writes() != writes {
		p.t.Error("a settled registration was written again")
	}
}

func TestATokenIsRenewedAfterAThirdOfItsLife(t *testing.T) {
	registeredFor(t, month, func(p *pair) {
		first, start := p.hubsToken(), time.Now()
		time.Sleep(month/3 - time.Second)
		if p.mustHeal(""); p.hubsToken() != first || !p.record().Expires.Equal(start.Add(month)) {
			p.t.Fatalf("it was renewed early: %+v", p.record())
		}
		time.Sleep(time.Second)
		if p.mustHeal(TokenDue); p.hubsToken() == first || !p.member.Accepts(first) || !p.record().Expires.Equal(time.Now().Add(month)) {
			p.t.Fatalf("the former token must work beside the new one: %+v", p.record())
		}
		if record := fmt.Sprint(p.member.Get(recordPath)); strings.Contains(record, "hush") {
			p.t.Errorf("the record holds a token: %s", record)
		}
		p.must(p.Revoke(p.t.Context()))
		p.must(p.Clean(p.t.Context()))
		p.mustHaveLeft()
	})
}

func TestTheAPIServersLimitCounts(t *testing.T) {
	registeredFor(t, 0, func(p *pair) {
		p.member.LongestToken, p.request.TokenLifetime = 3*time.Hour, month
		p.must(p.join())
		time.Sleep(time.Hour)
		p.mustHeal(TokenDue)
	})
}

func TestASiteHealsAfterMonthsOffline(t *testing.T) {
	registeredFor(t, month, func(p *pair) {
		end, writes := p.record().Expires, p.member.Writes()
		p.hub.Intercept(fakeapi.RefuseAll(http.StatusBadGateway))
		time.Sleep(6 * month)
		if p.join() == nil || p.member.Writes() != writes || !p.record().Expires.Equal(end) || p.member.Accepts(p.hubsToken()) {
			p.t.Fatalf("without the hub, the record is %+v", p.record())
		}
		p.hub.Intercept(nil)
		p.mustHeal(TokenRefused)
	})
}

func TestARefusedTokenIsReplaced(t *testing.T) {
	for _, lifetime := range []time.Duration{0, month} {
		for name, spoil := range map[string]func(*pair){
			"a new key":         func(p *pair) { p.member.ReplaceSigningKey() },
			"a deleted Secret":  func(p *pair) { p.member.Delete(secretFor(lifetime > 0)) },
			"a deleted account": func(p *pair) { p.member.Delete(accountPath) },
		} {
			t.Run(fmt.Sprint(name, " ", lifetime), func(t *testing.T) {
				registeredFor(t, lifetime, func(p *pair) {
					former := p.hubsToken()
					spoil(p)
					if p.mustHeal(TokenRefused); p.member.Accepts(former) {
						p.t.Error("the former token works")
					}
				})
			})
		}
	}
}

func TestAFailedReviewReplacesNothing(t *testing.T) {
	for _, lifetime := range []time.Duration{0, month} {
		registeredFor(t, lifetime, func(p *pair) {
			writes := p.member.Writes()
			p.member.Intercept(func(r *http.Request) int {
				return map[bool]int{true: http.StatusInternalServerError}[r.URL.Path == fakeapi.TokenReviews]
			})
			if state, err := CheckToken(p.t.Context(), p.Member, p.record()); state != "" || err == nil || p.join() == nil || p.member.Writes() != writes {
				p.t.Errorf("got %q and %v, with %d writes", state, err, p.member.Writes()-writes)
			}
		})
	}
}

func TestATokenThatNeverWorksIsNotSent(t *testing.T) {
	for _, lifetime := range []time.Duration{0, month} {
		registeredFor(t, lifetime, func(p *pair) {
			writes := p.member.Writes() + p.hub.Writes()
			p.member.Intercept(func(*http.Request) int { p.member.ReplaceSigningKey(); return 0 })
			if err := p.join(); !errors.Is(err, errRefusedAtOnce) || p.member.Writes()+p.hub.Writes() > writes+2 {
				p.t.Errorf("got %v, with %d writes", err, p.member.Writes()+p.hub.Writes()-writes)
			}
		})
	}
}

func TestTheHubFollowsARotationOfTheCA(t *testing.T) {
	for _, lifetime := range []time.Duration{0, month} {
		registeredFor(t, lifetime, func(p *pair) {
			next, err := pki.NewCA(time.Now())
			p.must(err)
			config := p.argoCDConfig(argoPath)
			config.Set("inner", "tlsClientConfig", "serverName")
			p.setArgoCDConfig(encode(config))
			for _, bundle := range []string{p.member.CA + string(next.Cert), string(next.Cert)} {
				p.member.PublishCA(bundle)
				p.mustHeal(TokenOutdated)
				want := domain.Document{"caData": base64.StdEncoding.EncodeToString([]byte(bundle)), "serverName": "inner"}
				if got := p.argoCDConfig(argoPath).Get("tlsClientConfig"); encode(got) != encode(want) {
					p.t.Fatalf("the hub has %v", got)
				}
			}
		})
	}
}

func TestAnotherKindOfTokenNeverLocksTheHubOut(t *testing.T) {
	for from, to := range map[time.Duration]time.Duration{0: month, month: 0} {
		for n, through := 0, false; !through; n++ {
			registeredFor(t, from, func(p *pair) {
				former, mend := p.hubsToken(), p.cutAfter(n)
				p.request.TokenLifetime = to
				through = p.join() == nil
				if !p.member.Accepts(p.hubsToken()) || !p.member.Accepts(p.argoCDConfig(argoPath).Text("bearerToken")) {
					p.t.Errorf("after %d writes the hub is locked out", n)
				}
				mend()
				p.must(p.join())
				if p.mustHeal(""); p.member.Accepts(former) || p.record().Expires.IsZero() != (to == 0) {
					p.t.Errorf("after %d writes the former token still counts: %+v", n, p.record())
				}
			})
		}
	}
}

func TestARenewalResumesAfterAnyWrite(t *testing.T) {
	for n, through := 0, false; !through; n++ {
		registeredFor(t, month, func(p *pair) {
			time.Sleep(month / 2)
			mend := p.cutAfter(n)
			through = p.join() == nil
			mend()
			state, err := CheckToken(p.t.Context(), p.Member, p.record())
			if p.must(err); (state == "") != through {
				p.t.Errorf("after %d writes the token is %q", n, state)
			}
			p.mustHeal(state)
		})
	}
}

func TestTwoControlPlanesAgreeOnOneToken(t *testing.T) {
	registeredFor(t, month, func(p *pair) {
		time.Sleep(month / 2)
		var quicker string
		once(p.member, http.MethodPut, expiringPath, 0, func() {
			time.Sleep(time.Second)
			p.must(p.join())
			quicker = p.hubsToken()
		})
		if p.mustHeal(TokenDue); p.hubsToken() != quicker {
			p.t.Error("the slower one has replaced the other's token")
		}
	})
}

func TestTheFingerprintOfAFormerReleasesSectionStays(t *testing.T) {
	const want = `{"name":"shop","clusterRole":"view"}`
	if got := encode(domain.Registration{Name: "shop", ClusterRole: "view"}); got != want {
		t.Errorf("it is made of %s", got)
	}
}
