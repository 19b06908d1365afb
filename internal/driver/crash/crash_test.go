package crash

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestFatalLine(t *testing.T) {
	const (
		klogInfo = `I0302 08:14:07.123456       1 server.go:147] Version: v1.34.3`
		etcdInfo = `{"level":"info","ts":"2026-03-02T08:14:07Z","msg":"finished scheduled compaction"}`
	)
	for log, want := range map[string]string{
		"":       "",
		klogInfo: "",
		etcdInfo: "",
		etcdInfo + "\npanic: page 7 already freed\n\ngoroutine 1 [running]:\nmain.main()\n\t/src/main.go:31 +0x28":                    "panic: page 7 already freed",
		etcdInfo + "\n" + `{"level":"fatal","ts":"x","msg":"failed to save","error":"no space left on device","stacktrace":"a.go:1"}`: "failed to save: no space left on device",
		klogInfo + "\n" + `E0302 08:14:08.000001       1 run.go:72] "command failed" err="bad"` + "\n" + klogInfo:                     "bad",
		"flag provided but not defined: -x\nUsage:\n  etcd [flags]\nExperimental flags":                                               "flag provided but not defined: -x",
		"/etc/coredns/Corefile:2 - Error during parsing: Unknown directive 'x'\n":                                                     "/etc/coredns/Corefile:2 - Error during parsing: Unknown directive 'x'",
	} {
		if got := FatalLine(strings.Split(log, "\n")); got != want {
			t.Errorf("in\n%s\ngot %q, want %q", log, got, want)
		}
	}
}

func FuzzFatalLine(f *testing.F) {
	f.Add("panic: é\n" + `{"level":"fatal","msg":"a\nb"}`)
	f.Fuzz(func(t *testing.T, log string) {
		if got := FatalLine(strings.Split(log, "\n")); len(got) > longestLine+len("…") || strings.Contains(got, "\n") || !utf8.ValidString(got) {
			t.Errorf("got %q", got)
		}
	})
}
