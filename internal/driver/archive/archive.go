// Package archive writes, keeps, copies and opens a cluster's backups. An
// archive is a gzipped tar whose first member lists the others with their checksums.
package archive

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine"
)

// Format is the version of the archives that are written. Fields and members may be added without raising it.
const Format = 1

// The members of an archive.
const (
	manifestMember = "manifest.json"
	SnapshotMember = "etcd/snapshot.db"
	// KeysFolder holds SharedKeys.
	KeysFolder = "pki/"
	// FilesFolder holds other files of the node, under their absolute paths.
	FilesFolder = "files/"
)

const largestManifest = 4 << 20

// SharedKeys are the files in kubeadm's certificatesDir that all control planes have in common.
var SharedKeys = []string{"ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "etcd/ca.crt", "etcd/ca.key", "sa.key", "sa.pub"}

// Manifest describes an archive.
type Manifest struct {
	Format  int       `json:"format"`
	Created time.Time `json:"created"`
	Node    string    `json:"node"`
	// ClusterID is the UID of the namespace kube-system.
	ClusterID string         `json:"clusterID"`
	Version   domain.Version `json:"kubernetesVersion"`
	// ControlPlanes has each one's API server, as host:port, by the name of its Node.
	ControlPlanes map[string]string `json:"controlPlanes"`
	Cluster       domain.Document   `json:"clusterConfiguration"`
	Kubelet       domain.Document   `json:"kubeletConfiguration"`
	Members       []Member          `json:"members"`
}

// Member is one file in an archive.
type Member struct {
	Name   string      `json:"name"`
	Size   int64       `json:"size"`
	Mode   fs.FileMode `json:"mode"`
	SHA256 string      `json:"sha256"`
}

// Has reports whether the archive has a member.
func (m Manifest) Has(name string) bool {
	return slices.ContainsFunc(m.Members, func(member Member) bool { return member.Name == name })
}

// Size is that of all members together.
func (m Manifest) Size() (size int64) {
	for _, member := range m.Members {
		size += member.Size
	}
	return size
}

// ExternalCA reports whether a CA's key is missing, so that no certificate can be issued from the archive.
func (m Manifest) ExternalCA() bool {
	return slices.ContainsFunc(SharedKeys, func(key string) bool { return !m.Has(KeysFolder + key) })
}

// NodeFiles are the paths of the files in FilesFolder.
func (m Manifest) NodeFiles() []string {
	var paths []string
	for _, member := range m.Members {
		if path, found := strings.CutPrefix(member.Name, FilesFolder); found {
			paths = append(paths, "/"+path)
		}
	}
	return paths
}

// FileMember is the name in an archive of the node's file at path.
func FileMember(path string) string { return filepath.Join(FilesFolder, filepath.Clean(path)) }

// Source is a file to archive.
type Source struct{ Member, Path string }

// write fills in the manifest's format and members itself.
func write(disk machine.Disk, w io.Writer, manifest Manifest, sources []Source) error {
	manifest.Format, manifest.Members = Format, nil
	for _, source := range sources {
		member, err := describe(disk, source)
		if err != nil {
			return err
		}
		manifest.Members = append(manifest.Members, member)
	}
	encoded, err := json.MarshalIndent(manifest, "", "  ")
	if err != nil {
		return err
	}
	// The fastest level, since etcd shares this machine's processor.
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
	archive := tar.NewWriter(zipped)
	header := func(name string, size int64) error {
		return archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: manifest.Created})
	}
	if err := header(manifestMember, int64(len(encoded))); err != nil {
		return err
	}
	if _, err := archive.Write(encoded); err != nil {
		return err
	}
	for i, member := range manifest.Members {
		if err := header(member.Name, member.Size); err != nil {
			return err
		}
		if _, err := copyFile(disk, archive, sources[i].Path); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

func describe(disk machine.Disk, source Source) (Member, error) {
	info, err := disk.Stat(source.Path)
	if err != nil {
		return Member{}, err
	}
	if !info.Mode().IsRegular() {
		return Member{}, fmt.Errorf("%s is not a plain file", source.Path)
	}
	hash := sha256.New()
	size, err := copyFile(disk, hash, source.Path)
	return Member{Name: source.Member, Size: size, Mode: info.Mode().Perm(), SHA256: hex.EncodeToString(hash.Sum(nil))}, err
}

func copyFile(disk machine.Disk, w io.Writer, path string) (int64, error) {
	file, err := disk.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	return io.Copy(w, file)
}

// Reader is an archive of which only the manifest has been read.
type Reader struct {
	Manifest
	zipped  *gzip.Reader
	archive *tar.Reader
}

// ErrDamaged is in the error for a file that was read, and is no whole archive.
var ErrDamaged = errors.New("the archive is damaged or incomplete")

type notAnArchive struct{ error }

func (notAnArchive) Is(target error) bool { return target == ErrDamaged }

func damaged(cause error) error {
	if _, ofThisMachine := errors.AsType[*fs.PathError](cause); ofThisMachine {
		return cause
	}
	return fmt.Errorf("%w (%w); use another backup", ErrDamaged, cause)
}

// NewReader reads the manifest of an archive that is not encrypted.
func NewReader(r io.Reader) (*Reader, error) {
	zipped, err := gzip.NewReader(r)
	if _, ofThisMachine := errors.AsType[*fs.PathError](err); ofThisMachine {
		return nil, err
	} else if err != nil {
		return nil, notAnArchive{fmt.Errorf("this is not a backup archive (%w)", err)}
	}
	reader := &Reader{zipped: zipped, archive: tar.NewReader(zipped)}
	if err := reader.next(manifestMember); err != nil {
		return nil, damaged(err)
	}
	encoded, err := io.ReadAll(io.LimitReader(reader.archive, largestManifest))
	if err != nil {
		return nil, damaged(err)
	}
	// The format comes first, since a later one may not decode at all.
	var header struct{ Format int }
	if json.Unmarshal(encoded, &header) == nil && header.Format > Format {
		return nil, fmt.Errorf("the archive has format %d and this release knows only %d; boot a newer image", header.Format, Format)
	}
	if err := errors.Join(json.Unmarshal(encoded, &reader.Manifest), reader.check()); err != nil {
		return nil, damaged(err)
	}
	return reader, nil
}

func (m Manifest) check() error {
	if m.Format < 1 || m.Version.IsZero() || m.Cluster == nil || m.Kubelet == nil {
		return errors.New("its manifest lacks a part")
	}
	for _, name := range []string{SnapshotMember, KeysFolder + "ca.crt", KeysFolder + "etcd/ca.crt", KeysFolder + "sa.key"} {
		if !m.Has(name) {
			return fmt.Errorf("it has no %s", name)
		}
	}
	for _, member := range m.Members {
		if !fs.ValidPath(member.Name) || member.Size < 0 {
			return fmt.Errorf("%q cannot be a member", member.Name)
		}
	}
	return nil
}

func (r *Reader) next(name string) error {
	header, err := r.archive.Next()
	if err == nil && (header.Name != name || header.Typeflag != tar.TypeReg) {
		return fmt.Errorf("it has %q in place of %s", header.Name, name)
	}
	return err
}

// Verify reads the rest of the archive and checks every checksum.
func (r *Reader) Verify() error {
	return r.each(func(_ Member, content io.Reader) error {
		_, err := io.Copy(io.Discard, content)
		return err
	})
}

// Unpack is Verify that also writes the members into dir, which should be private.
func (r *Reader) Unpack(disk machine.Disk, dir string) error {
	return r.each(func(member Member, content io.Reader) error {
		return disk.WriteFrom(filepath.Join(dir, member.Name), content, member.Mode.Perm())
	})
}

func (r *Reader) each(use func(Member, io.Reader) error) error {
	for _, member := range r.Members {
		if err := r.next(member.Name); err != nil {
			return damaged(err)
		}
		hash := sha256.New()
		err := use(member, io.TeeReader(io.LimitReader(r.archive, member.Size), hash))
		if err != nil {
			return damaged(err)
		}
		if hex.EncodeToString(hash.Sum(nil)) != member.SHA256 {
			return damaged(fmt.Errorf("%s does not match its checksum", member.Name))
		}
	}
	// gzip's own checksum, which also covers the manifest, is at the very end.
	if _, err := io.Copy(io.Discard, io.LimitReader(r.zipped, largestManifest)); err != nil {
		return damaged(err)
	}
	return nil
}
