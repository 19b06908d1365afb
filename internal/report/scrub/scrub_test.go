package scrub

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestShapes(t *testing.T) {
	scrubber := new(Secrets).Scrubber()
	for text, want := range map[string]string{
		"--token abcdef.0123456789abcdef":                                          "--token abcdef.REDACTED",
		"via http://me:hu@sh@proxy:3128 failed":                                    "via http://REDACTED@proxy:3128 failed",
		"clone https://hush@git.example.com/a":                                     "clone https://REDACTED@git.example.com/a",
		`{"password":"hush \" hush","user":"me"}`:                                  `{"password":REDACTED,"user":"me"}`,
		`msg="got {\"clientSecret\":\"hush hush\"}"`:                               `msg="got {\"clientSecret\":REDACTED}"`,
		"AWS_SECRET_ACCESS_KEY=hush next":                                          "AWS_SECRET_ACCESS_KEY=REDACTED next",
		"Authorization: Bearer hush":                                               "Authorization: Bearer REDACTED",
		"sent [Basic aHVzaDpodXNo]":                                                "sent [Basic REDACTED]",
		"as eyJhbGciOiJub25lIn0.eyJzdWIiOiJodXNoIn0.aHVzaA end":                    "as REDACTED end",
		"AGE-SECRET-KEY-1HUSH":                                                     "REDACTED",
		"a -----BEGIN EC PRIVATE KEY-----\nb hush\n-----END EC PRIVATE KEY----- c": "a REDACTED c",
		"cut off: " + strings.Repeat("Hush", 16):                                   "cut off: REDACTED",
		"id " + strings.Repeat("0a", 32):                                           "id 0a0a0a0a...",
	} {
		if got := scrubber.Text(text); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
	for _, text := range []string{
		"pause@sha256:" + strings.Repeat("0a", 32),
		`"Syncing" pod="kube-system/etcd-cp1" key="node.kubernetes.io/not-ready" https://192.0.2.1:6443/api`,
		"--tls-private-key-file=/etc/kubernetes/pki/apiserver.key --enable-bootstrap-token-auth=true",
	} {
		if got := scrubber.Text(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestDifferenceNeedsNoListOfFields(t *testing.T) {
	type section struct {
		Name, Opaque, Short string
		Bytes               []byte
		Objects             []map[string]any
	}
	var secrets Secrets
	Difference(&secrets, section{
		Name: "harbour", Opaque: `a "b"/c&d e`, Short: "tide", Bytes: []byte("in-base64"),
		Objects: []map[string]any{{"kind": "Secret", "metadata": map[string]string{"name": "kube-system"}, "data": map[string]string{"a": "ZnJvbS1hLXNlY3JldA=="}}},
	}, section{Name: "harbour", Opaque: hidden})
	got := secrets.Scrubber().Text(`harbour kube-system a "b"/c&d e a+%22b%22%2Fc%26d+e YSAiYiIvYyZkIGU= tide,tide tides in-base64 from-a-secret`)
	if want := "harbour kube-system REDACTED REDACTED REDACTED REDACTED,REDACTED tides REDACTED REDACTED"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestJSONStaysValid(t *testing.T) {
	var secrets Secrets
	secrets.Add("12345678")
	data, err := JSON(secrets.Scrubber(), map[string]any{"size": 12345678, "message": `password="hush" 12345678`, "url-header": []string{"hush"}})
	if err != nil || !json.Valid(data) || strings.Contains(string(data), "hush") || strings.Count(string(data), "12345678") != 1 {
		t.Errorf("got %s, %v", data, err)
	}
}
