package logging

import (
	"strings"
	"testing"
)

func TestAnEntryIsOneLineWithoutSecrets(t *testing.T) {
	for journal, priority := range map[string]string{"": "", "8:1234": "<3>"} {
		t.Setenv("JOURNAL_STREAM", journal)
		var out strings.Builder
		New(&out).WithField("proxy", "http://me:hunter2@proxy").Error("bad token\nabcdef.0123456789abcdef")
		if want := priority + "error: bad token; abcdef.REDACTED proxy=http://me:REDACTED@proxy\n"; out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	}
}
