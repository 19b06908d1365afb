// Package vault reads and writes the workstation's secret files, each of which is plain or encrypted with age.
// What is encrypted stays so, and nothing is replaced by a file that the operator could not open. No error repeats any content.
package vault

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"

	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/utils/atomicfile"
)

// Suffix ends the name of an encrypted file, so that a .gitignore can tell it from a plain one.
const Suffix = ".age"

// An age file does not show whom it is for, so its first line says, for whoever writes it again.
const recipientsLine = "# Encrypted to: "

// File is a secret file's content.
type File struct {
	Path      string
	Text      []byte
	Encrypted bool
	// Recipients are sorted. They are unknown for a file that another program has encrypted.
	Recipients []string
}

// New is a file that is not written yet. With recipients it is encrypted, and has the name for that.
func New(path string, text []byte, recipients []string) File {
	if len(recipients) == 0 {
		return File{Path: path, Text: text, Encrypted: strings.HasSuffix(path, Suffix)}
	}
	return File{Path: strings.TrimSuffix(path, Suffix) + Suffix, Text: text, Encrypted: true, Recipients: slices.Compact(slices.Sorted(slices.Values(recipients)))}
}

// Find is path, unless there is only its encrypted form.
func Find(path string) string {
	if !exists(path) && exists(path+Suffix) {
		return path + Suffix
	}
	return path
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Read opens what Find finds. The content tells whether it is encrypted.
func Read(path string, identity *Identity) (File, error) {
	f := File{Path: Find(path)}
	data, err := reading.ReadFile(f.Path)
	if err != nil {
		return f, err
	} else if len(data) > reading.MaxSize {
		return f, fmt.Errorf("%s is larger than 4 MiB, so it is not a file of secrets", f.Path)
	}
	return f, f.open(data, identity)
}

func (f *File) open(data []byte, identity *Identity) error {
	var sealed io.Reader
	switch text := AsWritten(data); {
	case bytes.HasPrefix(data, []byte("age-encryption.org/")):
		sealed = bytes.NewReader(data)
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte(armor.Header)):
		sealed = armor.NewReader(bytes.NewReader(bytes.TrimSpace(text)))
	default:
		f.Text = text
		return nil
	}
	f.Encrypted = true
	keys, err := identity.get()
	if err != nil {
		return fmt.Errorf("%s is encrypted; %w", f.Path, err)
	}
	opened, err := age.Decrypt(sealed, keys...)
	if err == nil {
		data, err = io.ReadAll(opened)
	}
	if _, foreign := errors.AsType[*age.NoIdentityMatchError](err); foreign {
		return fmt.Errorf("%s is not encrypted to your age key; have one of its recipients add your public key to recipients, and run generate", f.Path)
	} else if err != nil {
		return fmt.Errorf("%s is damaged, and cannot be decrypted; restore it from version control or your backup", f.Path)
	}
	f.Text = AsWritten(data)
	if rest, found := bytes.CutPrefix(f.Text, []byte(recipientsLine)); found {
		line, text, _ := bytes.Cut(rest, []byte("\n"))
		f.Recipients, f.Text = strings.Fields(string(line)), text
	}
	return nil
}

// CheckRecipients says why nothing could be encrypted to them.
func CheckRecipients(recipients ...string) error {
	_, err := File{Encrypted: true, Recipients: recipients}.stored()
	return err
}

// stored is in age's armor, which outlasts git's changing of line ends.
func (f File) stored() ([]byte, error) {
	if !f.Encrypted {
		return f.Text, nil
	} else if len(f.Recipients) == 0 {
		return nil, fmt.Errorf("%s must stay encrypted, and does not say to whom; list the age public keys under recipients in the cluster or fleet file, and run generate", f.Path)
	}
	recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(f.Recipients, "\n")))
	if err != nil || len(recipients) != len(f.Recipients) {
		return nil, errors.New("it is not an age recipient")
	}
	var out bytes.Buffer
	armored := armor.NewWriter(&out)
	w, err := age.Encrypt(armored, recipients...)
	if err != nil {
		return nil, errors.New("age does not mix post-quantum recipients with others")
	}
	_, err = fmt.Fprintf(w, "%s%s\n%s", recipientsLine, strings.Join(f.Recipients, " "), f.Text)
	err = errors.Join(err, w.Close(), armored.Close())
	return out.Bytes(), err
}

// Create never replaces a file, not even one that another run has made a moment ago. It needs no identity.
func (f File) Create() error {
	data, err := f.stored()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return err
	}
	claim, err := os.OpenFile(f.Path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(claim.Close(), atomicfile.Write(f.Path, data, 0o600)); err != nil {
		// Nothing has been made from it yet.
		return errors.Join(err, os.Remove(f.Path))
	}
	return nil
}

// CheckWrite says why Write would refuse.
func (f File) CheckWrite(identity *Identity) error {
	_, err := f.proven(identity)
	return err
}

func (f File) proven(identity *Identity) ([]byte, error) {
	data, err := f.stored()
	if err != nil || !f.Encrypted {
		return data, err
	} else if _, err := identity.get(); err != nil {
		return nil, err
	} else if new(File).open(data, identity) != nil {
		return nil, fmt.Errorf("your age key could not open %s again, so it is not written; add its public key to recipients", f.Path)
	}
	return data, nil
}

// Write replaces the file, if the identity opens the result. A link to it stays.
func (f File) Write(identity *Identity) error {
	data, err := f.proven(identity)
	if err != nil {
		return err
	}
	target, err := filepath.EvalSymlinks(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		target = f.Path
	} else if err != nil {
		return err
	}
	return atomicfile.Write(target, data, 0o600)
}

// Store is Create for a file that is not there, and otherwise Write.
func (f File) Store(identity *Identity) error {
	if exists(f.Path) {
		return f.Write(identity)
	}
	return f.Create()
}

// IsFor reports whether Protect has nothing to do. Without recipients, a file stays as it is.
func (f File) IsFor(recipients []string) bool {
	return len(recipients) == 0 || f.Encrypted && slices.Equal(f.Recipients, New("", nil, recipients).Recipients)
}

// Protect encrypts a file that exists to these recipients and no others. A plain one gives way to its encrypted form.
func (f File) Protect(recipients []string, identity *Identity) (File, error) {
	if f.IsFor(recipients) {
		return f, nil
	}
	sealed := New(f.Path, f.Text, recipients)
	if f.Encrypted || sealed.Path == f.Path {
		sealed.Path = f.Path
		return sealed, sealed.Write(identity)
	}
	if exists(sealed.Path) {
		if other, err := Read(sealed.Path, identity); err != nil {
			return f, err
		} else if !bytes.Equal(other.Text, bytes.TrimPrefix(f.Text, []byte(recipientsLine+strings.Join(other.Recipients, " ")+"\n"))) {
			return f, fmt.Errorf("%s and %s differ; move the outdated one away", f.Path, sealed.Path)
		}
	}
	if err := sealed.Write(identity); err != nil {
		return f, err
	}
	return sealed, atomicfile.Remove(f.Path)
}
