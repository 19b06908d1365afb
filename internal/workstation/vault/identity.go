package vault

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"filippo.io/age"

	"kairos-kubeadm/internal/config/reading"
)

// IdentityVariable holds the path of an identity file, or the private key itself.
const IdentityVariable = "KAIROS_KUBEADM_IDENTITY"

const privateKeyPrefix = "AGE-SECRET-KEY-"

// ErrNoIdentity says that the operator has named none.
var ErrNoIdentity = errors.New("name your age private key with --secrets-identity or $" + IdentityVariable)

// Identity is the operator's age private keys, which are read when first needed. A nil one has those of IdentityVariable.
type Identity struct {
	// Path, if set, wins over IdentityVariable.
	Path string

	once sync.Once
	keys []age.Identity
	err  error
}

func (i *Identity) get() ([]age.Identity, error) {
	if i == nil {
		i = new(Identity)
	}
	i.once.Do(func() { i.keys, i.err = i.read() })
	return i.keys, i.err
}

// read names no path in an error, since a key may stand in the place of one.
func (i *Identity) read() ([]age.Identity, error) {
	source, given := "--secrets-identity", i.Path
	if given == "" {
		source, given = "$"+IdentityVariable, os.Getenv(IdentityVariable)
	}
	text := []byte(given)
	if given == "" {
		return nil, ErrNoIdentity
	} else if !IsPrivateKey(given) {
		var err error
		if text, err = reading.ReadFile(given); err != nil {
			// Not wrapped: a missing identity must never pass for missing secrets.
			return nil, fmt.Errorf("%s names no file that can be read: %s", source, reason(err))
		}
	}
	keys, err := age.ParseIdentities(bytes.NewReader(bytes.TrimSpace(AsWritten(text))))
	if err != nil {
		return nil, fmt.Errorf("%s gives no age private key; name the file that `age-keygen -o` wrote, without a passphrase", source)
	}
	return keys, nil
}

func reason(err error) string {
	if cause := errors.Unwrap(err); cause != nil {
		return cause.Error()
	}
	return err.Error()
}

// IsPrivateKey reports whether a text has an age private key.
func IsPrivateKey(text string) bool { return strings.Contains(strings.ToUpper(text), privateKeyPrefix) }

// AsWritten undoes what an editor on Windows does to a file.
func AsWritten(data []byte) []byte {
	return bytes.ReplaceAll(reading.UTF8(data), []byte("\r\n"), []byte("\n"))
}
