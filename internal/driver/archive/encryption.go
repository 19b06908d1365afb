package archive

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"

	"kairos-kubeadm/internal/machine"
)

const ageHeader = "age-encryption.org/"

// encrypt copies the file at path to w, for any one of recipients to read.
func encrypt(disk machine.Disk, w io.Writer, path string, recipients []string) error {
	parsed, err := age.ParseRecipients(strings.NewReader(strings.Join(recipients, "\n")))
	if err != nil {
		return errors.New("backup.recipients has no usable age public key")
	}
	sealed, err := age.Encrypt(w, parsed...)
	if err != nil {
		return fmt.Errorf("encrypt to backup.recipients: %w", err)
	}
	if _, err := copyFile(disk, sealed, path); err != nil {
		return err
	}
	return sealed.Close()
}

// Open reads the manifest of an archive, encrypted or not. identity is the content of an age key file, or nil.
func Open(r io.Reader, identity io.Reader) (*Reader, error) {
	buffered := bufio.NewReader(r)
	if start, _ := buffered.Peek(len(ageHeader)); string(start) != ageHeader {
		return NewReader(buffered)
	}
	if identity == nil {
		return nil, errors.New("the archive is encrypted; add --identity with the file that holds the age private key")
	}
	identities, err := age.ParseIdentities(identity)
	if err != nil {
		// The cause may quote the key.
		return nil, errors.New("the identity is not an age private key; give the file that `age-keygen` wrote")
	}
	opened, err := age.Decrypt(buffered, identities...)
	if _, otherKey := errors.AsType[*age.NoIdentityMatchError](err); otherKey {
		return nil, errors.New("the archive is encrypted to another key; give the private key of one of backup.recipients")
	} else if err != nil {
		return nil, damaged(err)
	}
	plain := bufio.NewReader(opened)
	if _, err := plain.Peek(1); err != nil {
		return nil, damaged(err)
	}
	return NewReader(plain)
}
