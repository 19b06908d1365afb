package updatebuild

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"aead.dev/minisign"

	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/utils/atomicfile"
)

// Password asks for that of a key. It is called only if there is to be one.
type Password func() (string, error)

// PublicPath is where the public half of the key at path goes.
func PublicPath(path string) string { return strings.TrimSuffix(path, ".key") + ".pub" }

// NewKey writes a key pair as minisign does. With a nil password the private key is not encrypted.
func NewKey(path string, password Password) (minisign.PublicKey, error) {
	for _, taken := range []string{path, PublicPath(path)} {
		if _, err := os.Lstat(taken); err == nil {
			return minisign.PublicKey{}, exists(taken)
		}
	}
	public, private, err := minisign.GenerateKey(rand.Reader)
	if err != nil {
		return public, err
	}
	text, err := encode(private, password)
	if err != nil {
		return public, err
	}
	if err := create(path, append(text, '\n'), 0o600); err != nil {
		return public, err
	}
	text, _ = public.MarshalText() // It never fails.
	return public, create(PublicPath(path), append(text, '\n'), 0o644)
}

func encode(key minisign.PrivateKey, password Password) ([]byte, error) {
	if password == nil {
		text, err := key.MarshalText()
		return bytes.Replace(text, []byte("encrypted secret key"), []byte("secret key, without a password"), 1), err
	}
	typed, err := password()
	if err != nil {
		return nil, err
	} else if typed == "" {
		return nil, errors.New("the password is empty; type one, or leave --password out")
	}
	return minisign.EncryptKey(typed, key)
}

func exists(path string) error {
	return fmt.Errorf("%s exists, and a key is never overwritten; go on using it, or name another file", path)
}

// create writes a file that must be new.
func create(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return exists(path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return atomicfile.Sync(filepath.Dir(path))
}

// readText gives a file as UTF-8, however it was saved.
func readText(path string) ([]byte, error) {
	data, err := reading.ReadFile(path)
	if len(data) > reading.MaxSize {
		return data, err
	}
	return reading.UTF8(data), err
}

// ReadKey reads a private key that NewKey or minisign has written.
func ReadKey(path string, password Password) (key minisign.PrivateKey, err error) {
	text, err := readText(path)
	if err != nil {
		return key, err
	}
	switch text = bytes.TrimSpace(text); {
	case minisign.IsEncrypted(text):
		typed, err := password()
		if err != nil {
			return key, err
		}
		if key, err = minisign.DecryptKey(typed, text); err != nil {
			return key, fmt.Errorf("that is not the password of %s", path)
		}
	case new(minisign.PublicKey).UnmarshalText(text) == nil:
		return key, fmt.Errorf("%s is a public key; give the private one, which ends in .key", path)
	case key.UnmarshalText(text) != nil:
		return key, fmt.Errorf("%s is not a minisign private key; make one with `kairos-kubeadm update keygen`", path)
	}
	// A key without a password has no checksum.
	if !minisign.Verify(publicOf(key), nil, minisign.Sign(key, nil)) {
		return key, fmt.Errorf("%s is damaged; restore it from its backup", path)
	}
	return key, nil
}

func publicOf(key minisign.PrivateKey) minisign.PublicKey { return key.Public().(minisign.PublicKey) }

// PublicKey is that of a private key, as update.keys has it.
func PublicKey(key minisign.PrivateKey) string { return publicOf(key).String() }

// ReadPublicKey takes a key, RW…, or the name of a file with one. An error does not repeat what may be a private key.
func ReadPublicKey(given string) (string, error) {
	var key minisign.PublicKey
	if key.UnmarshalText([]byte(strings.TrimSpace(given))) == nil {
		return key.String(), nil
	}
	text, err := readText(given)
	if err != nil {
		return "", errors.New("it is neither a minisign public key, RW…, nor a file that can be read")
	} else if key.UnmarshalText(bytes.TrimSpace(text)) != nil {
		return "", fmt.Errorf("%s is not a minisign public key; give the file that ends in .pub", given)
	}
	return key.String(), nil
}
