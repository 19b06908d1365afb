// Package encryption writes and reads the file that has an API server encrypt Secrets. It does no I/O.
package encryption

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
)

const head = `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
`

// A layout has the two providers. Stored Secrets name the key, and earlier releases find it by `secret: "`, so neither may change.
type layout struct{ secretbox, identity string }

var (
	// kube-bench prints the line after "providers:", so the key is on another.
	current = layout{`      - secretbox:
          keys:
            - name: kairos-kubeadm
              secret: %q
`, "      - identity: {}\n"}
	oneLine = layout{"      - {secretbox: {keys: [{name: kairos-kubeadm, secret: %q}]}}\n", "      - {identity: {}}\n"}
)

// config gives all keys one name. An API server tries each provider whose name a stored Secret has.
func (l layout) config(encrypt bool, keys ...[]byte) []byte {
	var secretbox string
	for _, key := range keys {
		if provider := fmt.Sprintf(l.secretbox, base64.StdEncoding.EncodeToString(key)); !strings.Contains(secretbox, provider) {
			secretbox += provider
		}
	}
	if encrypt {
		return []byte(head + secretbox + l.identity)
	}
	return []byte(head + l.identity + secretbox)
}

// Config always lets the API server read both ciphertext and plain text. encrypt says which it writes.
func Config(key []byte, encrypt bool) []byte { return current.config(encrypt, key) }

var keyInConfig = regexp.MustCompile(`secret: "([^"]+)"`)

// Keys are those in a config of any release. There are several only during a rotation.
func Keys(config []byte) (keys [][]byte) {
	for _, match := range keyInConfig.FindAllSubmatch(config, -1) {
		key, _ := base64.StdEncoding.DecodeString(string(match[1]))
		keys = append(keys, key)
	}
	return keys
}

// Key is the first of them, which encrypts, or nil.
func Key(config []byte) []byte { return append(Keys(config), nil)[0] }

// WithKeys is a config of ours with other keys. It is nil for an edited one.
func WithKeys(config []byte, keys [][]byte) []byte {
	for _, encrypt := range []bool{true, false} {
		if bytes.Equal(Relaid(config), current.config(encrypt, Keys(config)...)) {
			return current.config(encrypt, keys...)
		}
	}
	return nil
}

// Relaid is a config of an earlier release in today's layout, with the same meaning. Any other, such as an edited one, is returned as it is.
func Relaid(config []byte) []byte {
	key := Key(config)
	for _, encrypt := range []bool{true, false} {
		if bytes.Equal(config, oneLine.config(encrypt, key)) {
			return Config(key, encrypt)
		}
	}
	return config
}
