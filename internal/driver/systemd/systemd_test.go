package systemd

import (
	"testing"
	"time"
)

func TestEnvironmentDropInKeepsEachValueOnItsLine(t *testing.T) {
	got := EnvironmentDropIn([]string{"HTTP_PROXY=http://me:p%40$s@proxy", "A= \"x\" \\\r\nExecStart=y"})
	const want = `[Service]
Environment="HTTP_PROXY=http://me:p%%40$s@proxy"
Environment="A= \"x\" \\\r\nExecStart=y"
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if got := EnvironmentDropIn(nil); got != "" {
		t.Errorf("with no variables: got %q", got)
	}
}

func TestOnlyThePresentRunIsQuoted(t *testing.T) {
	const journal = `1000.500000 cp1 kubelet[30]: I0302 Starting
995.100000 cp1 kubelet[20]: E0302 run.go:72] "command failed" err="unknown flag: --x"
995.000000 cp1 kubelet[20]: I0302 Starting
`
	if got := lastError(journal, time.Unix(1001, 0)); got != "unknown flag: --x" {
		t.Errorf("in a loop of crashes: got %q", got)
	}
	if got := lastError(journal, time.Unix(1900, 0)); got != "" {
		t.Errorf("a quarter of an hour later: got %q", got)
	}
}
