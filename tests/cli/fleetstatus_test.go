package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"golang.org/x/net/html"

	"kairos-kubeadm/internal/api"
)

// states lists the sites of `fleet status -o json`, in its order.
func (f *bucketFleet) states(code int) string {
	f.t.Helper()
	out, _ := f.exits(code, "fleet status -o json")
	var view struct {
		Sites []struct {
			Name, State string
			Report      json.RawMessage
		}
	}
	f.must(json.Unmarshal([]byte(out), &view))
	var states []string
	for _, site := range view.Sites {
		if states = append(states, site.Name+" "+site.State); site.State == "Unverified" && site.Report != nil {
			f.t.Errorf("the unverified status of %s is shown", site.Name)
		}
	}
	return strings.Join(states, ", ")
}

func TestFleetStatusTable(t *testing.T) {
	f := newBucketFleet(t, "harbour:canary", "lisbon:everyone", "market:everyone")
	f.exits(0, "fleet promote "+f.build(7))
	f.reports("harbour", wellOn("canary", 7))
	f.reports("lisbon", wellOn("everyone", 0))
	market := wellOn("everyone", 0)
	market.Health, market.Problem = api.Degraded, "cp1: The last backup failed: the disk is full."
	f.reports("market", market)
	const want = `SITE     RING      STATE     KUBERNETES  IMAGE  UPDATE     LAST CONTACT  BACKUP AGE  NEXT EXPIRY
market   everyone  Degraded  v1.34.3     v1     -          5m ago        3h          2040-05-06
harbour  canary    Well      v1.34.3     v1     Applied 7  5m ago        3h          2040-05-06
lisbon   everyone  Well      v1.34.3     v1     -          5m ago        3h          2040-05-06

market: cp1: The last backup failed: the disk is full.
Ring canary: offered 7, applied at 1 of 1.
Ring early: no offer.
Ring everyone: no offer.
Well: 2 of 3 sites.
`
	// A slow machine may take a minute.
	if got, _ := f.exits(1, "fleet status"); regexp.MustCompile(`[4-9]m ago`).ReplaceAllString(got, "5m ago") != want {
		t.Errorf("got\n%s", got)
	}
	f.reports("market", wellOn("canary", 0))
	f.exits(0, "fleet status", "Well: 3 of 3 sites.", `market: It still takes the offer to the ring "canary"`)

	f.put("rings/early.json", f.get("rings/canary.json"))
	f.exits(1, "fleet status", "Ring early: rings/early.json does not count", "Well: 3 of 3 sites.")
}

func TestFleetStatusHasTheWorstFirst(t *testing.T) {
	changes := map[string]func(*api.SiteReport){
		"a": func(r *api.SiteReport) { r.State, r.Time = api.KindAct, time.Now().Add(-35*time.Minute) },
		"b": func(r *api.SiteReport) { r.State = api.KindWait },
		"c": func(r *api.SiteReport) { r.Health = api.Degraded },
		"d": func(r *api.SiteReport) { r.Health = "of a later release" },
		"g": func(r *api.SiteReport) { r.Time = time.Now().Add(-46 * time.Minute) },
		"h": func(r *api.SiteReport) { r.Time = time.Now().Add(24 * time.Hour) },
		"i": func(r *api.SiteReport) { r.Update.State = api.UpdateUndone },
		"j": func(r *api.SiteReport) { r.State = api.KindBlocked },
		"k": func(r *api.SiteReport) { r.Health = api.Failing },
	}
	var sites []string
	for _, name := range "abcdefghijkl" {
		sites = append(sites, string(name)+":canary")
	}
	f := newBucketFleet(t, sites...)
	for name, change := range changes {
		r := wellOn("canary", 7)
		change(&r)
		f.reports(name, r)
	}
	f.deny("GET status/e")
	f.put("status/l.json", []byte("{}"))
	const want = "l Unverified, k Failing, j Blocked, i UpdateFailed, g Silent, h Silent, f NeverReported, e Unreadable, c Degraded, d Degraded, b Waiting, a Well"
	if got := f.states(1); got != want {
		t.Errorf("got %s", got)
	}
	f.exits(1, "fleet status", "g: It has not reported since", "h: Its status is dated", "f: The bucket has no status of it", "403 AccessDenied")
}

func TestFleetStatusThatDoesNotCount(t *testing.T) {
	f := newBucketFleet(t, "harbour:canary", "market:everyone")
	r := wellOn("canary", 7)
	f.reports("market", r)
	good := f.signed("harbour", "kube-apiserver", "harbour", r)
	for words, content := range map[string][]byte{
		"is not from this site's CA":                        f.signed("market", "kube-apiserver", "harbour", r),
		"after `rotate`, run `generate` again":              f.get("status/market.json"),
		"is not signed by one of the site's control planes": f.signed("harbour", "system:node:till", "harbour", r),
		`is that of the site "market"`:                      f.signed("harbour", "kube-apiserver", "market", r),
		"has been changed since the site signed it":         bytes.Replace(good, []byte(`"applied":7`), []byte(`"applied":8`), 1),
		"is not signed;":                                    []byte(`{"status": {"fleet": "shops", "site": "harbour", "report": {"health": "good"}}}`),
		"is not a site's status":                            good[:len(good)/2],
		"harbour.json is not a site's status":               {},
		"is larger than 64 KiB":                             append(bytes.Repeat([]byte(" "), 1<<20), good...),
	} {
		f.put("status/harbour.json", content)
		if f.exits(1, "fleet status", words); f.states(1) != "harbour Unverified, market Well" {
			t.Errorf("%s: got %s", words, f.states(1))
		}
	}
	f.put("status/harbour.json", good)
	f.exits(0, "fleet status")
	f.must(os.Remove("sites/harbour/ca-hashes"))
	f.exits(1, "fleet status", "harbour: The hash of its CA is not known here")
}

func TestASitesTextStaysText(t *testing.T) {
	const markup = `</td><script>alert("x")</script><img src=x>&amp;`
	const hostile = markup + "\x1b[2J\u009b\u202e\t\r\nWell: 9 of 9"
	f := newBucketFleet(t, "harbour:canary", "market:canary")
	r := wellOn(hostile, 0)
	r.Image, r.Kubernetes, r.Reporter = hostile, slices.Repeat([]string{hostile}, 100), hostile
	r.Update = api.UpdateSummary{State: hostile, Serial: 7, Message: hostile}
	f.reports("market", r)
	r.State, r.Health, r.Problem = hostile, hostile, hostile+" abcdef.0123456789abcdef "+strings.Repeat("ü", 9000)
	f.reports("harbour", r)

	for _, format := range []string{"text", "json", "html"} {
		out, _ := f.exits(1, "fleet status -o "+format)
		if strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) || r == unicode.ReplacementChar }) ||
			strings.Contains(out, "\nWell: 9") || strings.Contains(out, "0123456789abcdef") || len(out) > 8000 {
			t.Errorf("%s: got %q", format, out)
		}
	}
	f.exits(1, "fleet status", "harbour: "+markup, "market: "+markup)

	out, _ := f.exits(1, "fleet status -o html")
	page, err := html.Parse(strings.NewReader(out))
	f.must(err)
	elements, shown := map[string]int{}, 0
	for node := range page.Descendants() {
		if node.Type == html.ElementNode {
			elements[node.Data]++
		} else if strings.HasPrefix(node.Data, markup) {
			shown++
		}
	}
	// Each site's image, versions, update and remark.
	const want = "map[body:1 h1:1 head:1 html:1 li:3 meta:3 p:1 style:1 table:1 tbody:2 td:18 th:11 thead:1 title:1 tr:5 ul:1]"
	if fmt.Sprint(elements) != want || shown != 8 {
		t.Errorf("the page has %v, and shows the text %d times", elements, shown)
	}
}

func TestFleetStatusSaysWhatIsMissing(t *testing.T) {
	f := newBucketFleet(t, "harbour:canary")
	f.exits(2, "fleet status -o xml", "write text, json or html")
	f.exits(2, "fleet status --fleet nowhere.yaml", "nowhere.yaml", "give --fleet its file")
	f.exits(2, "fleet status --fleet=", "--fleet is empty")
	f.exits(1, "fleet status --fleet sites/harbour/cloud-configs/cp1.yaml", "is not a fleet file")

	text := read(t, "fleet.yaml")
	f.must(os.WriteFile("fleet.yaml", []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), 0o600))
	f.reports("harbour", wellOn("canary", 0))
	f.exits(0, "fleet status")

	f.deny("GET")
	if out, said := f.exits(1, "fleet status -o html", "403 AccessDenied", "update.s3"); out != "" || strings.Contains(said, "the-secret") {
		t.Errorf("got %s%s", out, said)
	}
	f.must(os.Unsetenv("BUCKET_SECRET"))
	f.exits(1, "fleet status", "BUCKET_SECRET", "fleet.yaml:6")
	f.useWebServer()
	f.exits(1, "fleet status", "has no update.s3")
}

func (f *bucketFleet) useWebServer() {
	f.t.Helper()
	text := regexp.MustCompile(`s3: .*`).ReplaceAllString(read(f.t, "fleet.yaml"), "url: https://updates.example.com/shops")
	f.must(os.WriteFile("fleet.yaml", []byte(text), 0o600))
}
