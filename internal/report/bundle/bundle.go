// Package bundle writes the archive that an operator sends with a call for
// help. Every entry passes one scrubber, and what cannot be had is listed, not fatal.
package bundle

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/report/doctor"
	"kairos-kubeadm/internal/report/publish"
	"kairos-kubeadm/internal/report/scrub"
)

// Node is what the caller knows of a node, secrets and all, and the way to the rest.
type Node struct {
	Root paths.Root
	// Run returns a program's output.
	Run func(ctx context.Context, name string, args ...string) (string, error)

	// Release is this program's version.
	Release string
	Status  api.Status
	Facts   concern.Facts
	// Rooms has each concern's own facts, by its name.
	Rooms map[string]any
	// Handed is what the service was given. OnDisk is what it would be given now.
	Handed, OnDisk domain.Desired
	// Cluster is nil if it was not read.
	Cluster *publish.Overview
	// Etcd is nil on a node that has no member.
	Etcd   *api.EtcdSummary
	Doctor []doctor.Finding
	// API has the node's best credentials, and is nil on a machine that has none.
	API *kube.Client
	// Missing says what the caller could not find out.
	Missing []string
}

// Write writes a gzipped tar archive whose entries are in the directory dir.
func Write(ctx context.Context, w io.Writer, dir string, n Node) error {
	zipped := gzip.NewWriter(w)
	a := &archive{tar: tar.NewWriter(zipped), dir: dir, scrubber: n.secrets().Scrubber(), missing: n.Missing}

	n.leaveOutGitOpsError()
	addJSON(a, "status.json", n.Status)
	if facts, err := redactedFacts(n.Facts, n.Rooms); err != nil {
		a.lacks("facts.json", err)
	} else {
		addJSON(a, "facts.json", facts)
	}
	addJSON(a, "config/handed.json", redactedDesired(n.Handed))
	addJSON(a, "config/on-disk.json", redactedDesired(n.OnDisk))
	if n.Cluster != nil {
		addJSON(a, "cluster.json", n.Cluster)
	}
	if n.Etcd != nil {
		addJSON(a, "etcd.json", n.Etcd)
	}
	addJSON(a, "doctor.json", n.Doctor)
	n.addObjects(ctx, a)
	n.addMachine(ctx, a)
	n.addJournals(ctx, a)
	n.addPodLogs(a)
	if len(a.missing) > 0 {
		a.addText("missing.txt", strings.Join(a.missing, "\n")+"\n")
	}
	return errors.Join(ctx.Err(), a.err, a.tar.Close(), zipped.Close())
}

type archive struct {
	tar      *tar.Writer
	dir      string
	scrubber scrub.Scrubber
	missing  []string
	// err is the first failure to write.
	err error
}

func (a *archive) lacks(what string, err error) {
	a.missing = append(a.missing, fmt.Sprintf("%s: %v", what, err))
}

func (a *archive) addText(name, text string) { a.addScrubbed(name, []byte(a.scrubber.Text(text))) }

func addJSON[T any](a *archive, name string, value T) {
	if data, err := scrub.JSON(a.scrubber, value); err != nil {
		a.lacks(name, err)
	} else {
		a.addScrubbed(name, data)
	}
}

func (a *archive) addScrubbed(name string, data []byte) {
	if a.err == nil {
		a.err = a.tar.WriteHeader(&tar.Header{Name: path.Join(a.dir, name), Mode: 0o600, Size: int64(len(data)), ModTime: time.Now().Truncate(time.Second)})
	}
	if a.err == nil {
		_, a.err = a.tar.Write(data)
	}
}

func redactedDesired(desired domain.Desired) domain.Desired {
	if desired.Cluster != nil {
		desired.Cluster = new(render.RedactedContext(*desired.Cluster))
	}
	return desired
}
