package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/utils/command"
)

// The scenario of a file that a workstation sends. Here it uses the socket.

const (
	oemFile = "/oem/node.yaml"
	lockOut = "firewall: {sources: [198.51.100.0/24]}"
	// harm could not be taken back.
	harm  = "clusterConfiguration: {apiServer: {certSANs: [never.example]}}"
	label = "node: {labels: {example.com/site: quay}}"
)

// desired is what the plugin makes of the host's file. Only a workstation's scenarios have that on the disk.
func (h *host) desired(member bool) domain.Desired {
	if h.disk.Has(oemFile) {
		return desiredIn(string(h.disk.Content(oemFile)), h.image.version, member)
	}
	return h.file.desired(h.image.version, member)
}

func (p programs) readConfig(c command.Command) string {
	desired := p.desired(true)
	if slices.Contains(c.Args, "--in-place-of") {
		desired = desiredIn(string(must(io.ReadAll(c.Stdin))), p.image.version, true)
	}
	return string(must(json.Marshal(api.ReadConfig{Desired: desired})))
}

// send has the host store a file on trial. With confirms, the workstation can still reach it then.
func (h *host) send(file cloudConfig, confirms bool, done func() bool) {
	h.insist(func(ctx context.Context, p *process) error {
		err := submitting(api.Request{Command: api.StoreConfig, CloudConfig: file.text(), UndoAfter: time.Minute})(ctx, p)
		if err == nil && confirms {
			err = p.await(ctx, "the trial", time.Minute, func() bool { return p.status() != nil && p.status().Has(api.AwaitingConfirmation) })
		}
		if err != nil || !confirms {
			return err
		}
		return submitting(api.Request{Command: api.ConfirmConfig, Subject: fingerprint.Short([]byte(file.text()))})(ctx, p)
	}, done)
}

func (h *host) holds(file cloudConfig) bool { return string(h.disk.Content(oemFile)) == file.text() }

func (h *host) onTrial() bool { return h.disk.Has(paths.StateDir + "/trial.json") }

// A file that cuts the workstation off undoes itself, before anything that cannot be undone. The next one is confirmed, and stays.
var lockedOut = scenario{
	name: "locked-out",
	start: func(w *world) {
		h := w.hosts[0]
		h.disk.Put(oemFile, []byte(h.file.text()))
		h.disk.SyncAll()
		h.send(h.file.with(lockOut, harm), false, h.onTrial)
		w.when(h.onTrial, func() {
			w.when(func() bool {
				return !h.onTrial() && h.holds(h.file) && h.on && !strings.Contains(h.firewall, "198.51.100.0")
			}, func() {
				if bytes.Contains(w.current().api.Raw(configMaps+"kubeadm-config"), []byte("never.example")) || h.stores("never.example") {
					w.violate(unconfirmed, "%s has changed its cluster", h.name)
				}
				h.send(h.file.with(label), true, func() bool { return h.stores("quay") })
			})
		})
	},
	reached: func(h *host) bool {
		return h.holds(h.file.with(label)) && !h.onTrial() && h.world.current().node(h.name).Labels["example.com/site"] == "quay" &&
			string(h.disk.Content(paths.FormerConfig)) == h.file.text()
	},
}
