package config

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/domain"
)

const (
	updateKey = "RWQf6LRCGA9i53mlYecO4IzT51TGPpvWucNSCh1CBM0QTaLn73Y7GFO3"
	ofASite   = "keys: [" + updateKey + "], fleet: shops, site: quay"
)

func TestUpdateSection(t *testing.T) {
	got := loadSections("init", "192.0.2.1", `{management: {}, update: {keys: ["untrusted comment: minisign public key\n`+updateKey+`\n"], fleet: shops, site: quay, ring: first, `+
		`url: "https://example.com/shops/", rateLimit: 1.5M, window: {start: 22:30, end: "24:00", days: [sat, Sunday], timeZone: Asia/Tokyo}, workloads: [shop/deployment/till]}}`)
	want := &domain.Update{
		Keys: []string{updateKey}, Fleet: "shops", Site: "quay", Ring: "first", URL: "https://example.com/shops", BytesPerSecond: 1_500_000, Workloads: []string{"shop/deployment/till"},
		Window: &domain.Window{Start: 22*60 + 30, Days: []time.Weekday{time.Saturday, time.Sunday}, TimeZone: "Asia/Tokyo"},
	}
	if got.Cluster == nil || len(got.Warnings) > 0 {
		t.Fatal(got.Problems, got.Warnings)
	} else if !reflect.DeepEqual(got.Cluster.Update, want) {
		t.Errorf("got %+v with %+v", got.Cluster.Update, got.Cluster.Update.Window)
	}
}

func TestUpdateMistakes(t *testing.T) {
	const secret = "RWRTY0IyAAAAc2VjcmV0"
	for _, tt := range []struct{ section, key, says string }{
		{"keys: [" + secret + "], fleet: shops, site: quay", ".keys[0]", "not a minisign public key"},
		{"keys: [], fleet: shops, site: quay", ".keys", ""},
		{"keys: [" + updateKey + "], fleet: ../shops, site: quay", ".fleet", "plain name"},
		{"keys: [" + updateKey + "], fleet: shops", "", "which site"},
		{ofASite + ", url: 'http://example.com', ring: a", ".url", "HTTPS"},
		{ofASite + ", url: 'https://me:" + secret + "@example.com', ring: a", ".url", "HTTPS"},
		{ofASite + ", url: 'https://example.com'", "", "rings"},
		{ofASite + ", rateLimit: 2MB/s", ".rateLimit", "not a rate"},
		{ofASite + ", rateLimit: 2m", ".rateLimit", "not a rate"},
		{ofASite + ", interval: 1s", ".interval", "shorter"},
		{ofASite + ", healthTimeout: 5s", ".healthTimeout", "shorter"},
		{ofASite + ", workloads: [till]", ".workloads[0]", "workload"},
		{ofASite + ", window: {start: 1am, end: '05:00', timeZone: UTC}", ".window.start", "time of day"},
		{ofASite + ", window: {start: '01:00', end: '05:00', timeZone: Berlin}", ".window.timeZone", "time zone"},
		{ofASite + ", window: {start: '01:00', end: '05:00', timeZone: UTC, days: [Mon-Fri]}", ".window.days[0]", "day of the week"},
	} {
		got := loadSections("init", "192.0.2.1", "{management: {}, update: {"+tt.section+"}}").Problems
		if len(got) != 1 || got[0].Key != "cluster.config.update"+tt.key || !strings.Contains(got[0].Message, tt.says) || strings.Contains(got[0].String(), secret) {
			t.Errorf("%s: got %v", tt.section, got)
		}
	}
	for sections, says := range map[string]string{
		"update: {" + ofASite + "}": "management",
		"{management: {}, update: {" + ofASite + ", window: {start: '01:00', end: '05:00'}}}": "timeZone",
	} {
		if got := loadSections("init", "192.0.2.1", sections).Problems; len(got) != 1 || !strings.Contains(got[0].String(), says) {
			t.Errorf("%s: got %v", sections, got)
		}
	}
}
