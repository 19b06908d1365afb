package updatefile

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"
)

// Format is the newest that this release reads, and the one that it writes.
const Format = 1

const (
	manifestName  = "manifest.json"
	signatureName = "manifest.json.minisig"
	configsName   = "configs.tar"

	// The signature does not cover its first line, so only this text is taken there.
	untrustedComment = "kairos-kubeadm update file"

	block       = 512
	trailerSize = 2 * block

	manifestLimit  = 64 << 10
	signatureLimit = block
	imageLimit     = 64
	partLimit      = 1 << 40
)

// member is one file in the tar.
type member struct {
	Part
	name string
}

// members are what follows the signature.
func (m Manifest) members() []member {
	var all []member
	if m.Configs != nil {
		all = append(all, member{*m.Configs, configsName})
	}
	for i, image := range m.Images {
		all = append(all, member{image.Part, fmt.Sprintf("image-%d.tar", i+1)})
	}
	return all
}

// header is the only one that a member may have, so that the manifest decides every byte of a file.
func header(name string, size int64) []byte {
	var b bytes.Buffer
	// It cannot fail: the names are short, and GNU's format has room for any size.
	_ = tar.NewWriter(&b).WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o644, ModTime: time.Unix(0, 0), Format: tar.FormatGNU})
	return b.Bytes()
}

func padding(size int64) int64 { return -size & (block - 1) }

// span is the room that a member takes.
func span(size int64) int64 { return block + size + padding(size) }

// headOf takes the manifest both parsed and as it is signed.
func headOf(m Manifest, signed []byte) Head {
	sum := sha256.Sum256(signed)
	size := span(int64(len(signed))) + span(signatureLimit) + trailerSize
	for _, part := range m.members() {
		size += span(part.Size)
	}
	return Head{Manifest: m, Ref: Ref{Serial: m.Serial, ID: "sha256:" + hex.EncodeToString(sum[:]), Size: size}}
}

// offset is where a part's content begins. It counts from the end, so that a Head that was stored as JSON still knows.
func (h Head) offset(part Part) (int64, bool) {
	at, members := h.Ref.Size-trailerSize, h.Manifest.members()
	for i := len(members) - 1; i >= 0; i-- {
		at -= span(members[i].Size)
		if members[i].Part == part {
			return at + block, true
		}
	}
	return 0, false
}
