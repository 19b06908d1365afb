package disk

import (
	"slices"
	"testing"
)

const du = "5\t/var/cache\n300\t/var/log/pods/noisy\n310\t/var/log/pods\n320\t/var/log\n600\t/var/my films\nrest of a name\n1000\t/var\n"

func TestTheDeepestLargeDirectoriesAreNamed(t *testing.T) {
	if got := largestIn(du); !slices.Equal(got, []string{"/var/my films", "/var/log/pods/noisy"}) {
		t.Errorf("got %q", got)
	}
}

func FuzzLargestIn(f *testing.F) {
	f.Add(du)
	f.Add("")
	f.Fuzz(func(t *testing.T, out string) {
		if got := largestIn(out); len(got) > 3 {
			t.Errorf("got %q", got)
		}
	})
}
