package updatebuild

import (
	"encoding/base64"
	"os"
	"strings"
	"testing"
)

func TestAKeyIsPrivateAndNeverOverwritten(t *testing.T) {
	inDirectoryWith(t, "taken.pub", "mine")
	public := must(NewKey("update.key", nil)).String()
	for _, path := range []string{"update.key", "taken.key"} {
		if _, err := NewKey(path, nil); err == nil || !strings.Contains(err.Error(), "never overwritten") {
			t.Errorf("%s: %v", path, err)
		}
	}
	if _, err := NewKey("empty.key", func() (string, error) { return "", nil }); err == nil || len(must(os.ReadDir("."))) != 3 {
		t.Errorf("with an empty password: %v", err)
	}
	if mode := must(os.Stat("update.key")).Mode(); mode != 0o600 {
		t.Errorf("its mode is %v", mode)
	}
	if PublicKey(must(ReadKey("update.key", nil))) != public || must(ReadPublicKey("update.pub")) != public || must(ReadPublicKey(" "+public+"\n")) != public {
		t.Error("another key is read back")
	}
}

func TestKeysAsPeopleSaveAndMixThemUp(t *testing.T) {
	text, public := string(must(encode(signingKey, nil)))+"\n", string(must(signingPublic.MarshalText()))+"\n"
	encoded := strings.Split(text, "\n")[1]
	raw := must(base64.StdEncoding.DecodeString(encoded))
	raw[70]++ // In the secret half.
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	inDirectoryWith(t, "windows.key", windows(text), "windows.pub", windows(public), "short.key", text[:len(text)/2],
		"damaged.key", strings.Replace(text, encoded, base64.StdEncoding.EncodeToString(raw), 1))
	if PublicKey(must(ReadKey("windows.key", nil))) != signingPublic.String() || must(ReadPublicKey("windows.pub")) != signingPublic.String() {
		t.Error("with a BOM and CRLF it is another key")
	}
	for path, want := range map[string]string{"windows.pub": "is a public key", "short.key": "is not a minisign private key", "damaged.key": "is damaged"} {
		if _, err := ReadKey(path, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", path, err)
		}
	}
	for _, private := range []string{"windows.key", encoded} {
		if _, err := ReadPublicKey(private); err == nil || strings.Contains(err.Error(), encoded[80:120]) {
			t.Errorf("a private key as a public one: %v", err)
		}
	}
}
