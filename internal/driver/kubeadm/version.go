package kubeadm

import (
	"context"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/utils/atomicfile"
	"kairos-kubeadm/utils/command"
)

// versionNote spares each boot several starts of kubeadm. It holds a build's ID and its version.
const versionNote = paths.StateDir + "/kubeadm-version"

// Version is the version of the kubeadm on PATH, which is the image's Kubernetes version.
func Version(ctx context.Context) (domain.Version, error) { return version(ctx, versionNote) }

// NoteVersion keeps Version's answer for as long as kubeadm is the same build.
func NoteVersion(ctx context.Context) error {
	known, err := Version(ctx)
	if err != nil {
		return err
	}
	return noteVersion(versionNote, known)
}

func version(ctx context.Context, note string) (domain.Version, error) {
	path, err := exec.LookPath("kubeadm")
	if err != nil {
		return domain.Version{}, fmt.Errorf("find kubeadm: %w", err)
	}
	if noted := notedVersion(note, buildID(path)); !noted.IsZero() {
		return noted, nil
	}
	out, err := command.Command{Name: path, Args: []string{"version", "-o", "short"}, Timeout: 20 * time.Second}.Run(ctx)
	if err != nil {
		return domain.Version{}, err
	}
	return domain.ParseVersion(strings.TrimSpace(out))
}

func noteVersion(note string, known domain.Version) error {
	path, _ := exec.LookPath("kubeadm")
	id := buildID(path)
	if id == "" || known.IsZero() || notedVersion(note, id) == known {
		return nil
	}
	return atomicfile.Write(note, []byte(id+" "+known.String()+"\n"), 0o600)
}

func notedVersion(note, id string) (noted domain.Version) {
	text, _ := os.ReadFile(note)
	if rest, found := strings.CutPrefix(string(text), id+" "); found && id != "" {
		noted, _ = domain.ParseVersion(strings.TrimSpace(rest))
	}
	return noted
}

// buildID names a Go program's content, or is empty. Size and date would not do: images reset dates.
func buildID(path string) string {
	// The linker's own IDs are longer than this, unlike one that a builder has made up.
	const shortestID = 80
	file, err := elf.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	section := file.Section(".note.go.buildid")
	if section == nil {
		return ""
	}
	id, err := section.Data()
	if err != nil || len(id) < shortestID {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(id))
}
