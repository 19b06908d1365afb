// Package encryption writes and reads the file that has an API server encrypt Secrets. It does no I/O.
package encryption

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"regexp"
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

func (l layout) config(key []byte, encrypt bool) []byte {
	secretbox := fmt.Sprintf(l.secretbox, base64.StdEncoding.EncodeToString(key))
	if encrypt {
		return []byte(head + secretbox + l.identity)
	}
	return []byte(head + l.identity + secretbox)
}

// Config always lets the API server read both ciphertext and plain text. encrypt says which it writes.
func Config(key []byte, encrypt bool) []byte { return current.config(key, encrypt) }

var keyInConfig = regexp.MustCompile(`secret: "([^"]+)"`)

// Key is the key in a config of any release, or nil.
func Key(config []byte) []byte {
	match := keyInConfig.FindSubmatch(config)
	if match == nil {
		return nil
	}
	key, _ := base64.StdEncoding.DecodeString(string(match[1]))
	return key
}

// Relaid is a config of an earlier release in today's layout, with the same meaning. Any other, such as an edited one, is returned as it is.
func Relaid(config []byte) []byte {
	key := Key(config)
	for _, encrypt := range []bool{true, false} {
		if bytes.Equal(config, oneLine.config(key, encrypt)) {
			return Config(key, encrypt)
		}
	}
	return config
}
