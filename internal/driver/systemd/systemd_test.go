package systemd

import "testing"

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
