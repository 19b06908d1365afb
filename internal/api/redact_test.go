package api

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestSecretAtTheStartOfALineIsHidden(t *testing.T) {
	stored, err := json.Marshal(Status{LastError: "using:\n" + token + "\n\t" + key + " <" + token + ">"}.Redacted())
	if err != nil || strings.Contains(string(stored), token) || strings.Contains(string(stored), key) {
		t.Errorf("stored %s (%v)", stored, err)
	}
}
