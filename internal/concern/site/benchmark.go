package site

import (
	"bytes"
	"context"
	"regexp"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/encryption"
	"kairos-kubeadm/internal/machine"
)

// The steps here suit files to the way that kube-bench reads them. None changes what a file means, so nothing restarts.

// EncryptionConfig moves the key off the line that kube-bench prints, in a file from an earlier release or its backups.
func (m Machine) EncryptionConfig() []concern.Step {
	return m.rewrite(domain.EncryptionConfig, encryption.Relaid)
}

var chaCha = regexp.MustCompile(`(?m)^( *- TLS_ECDHE_(?:ECDSA|RSA)_WITH_CHACHA20_POLY1305)_SHA256$`)

// KubeletCiphers gives two ciphers their other names, the only ones that kube-bench knows for a kubelet.
// Renaming them in the cluster's settings would restart every kubelet, and again after a fallback.
func (m Machine) KubeletCiphers() []concern.Step {
	return m.rewrite(paths.KubeletConfig, func(config []byte) []byte { return chaCha.ReplaceAll(config, []byte("$1")) })
}

// rewrite leaves alone a file that it cannot read.
func (m Machine) rewrite(path string, change func([]byte) []byte) []concern.Step {
	before, err := m.Disk.ReadFile(path)
	after := change(before)
	if err != nil || bytes.Equal(before, after) {
		return nil
	}
	return []concern.Step{{Name: "rewrite " + path + " for kube-bench", Apply: func(context.Context) error {
		return m.Disk.Write(path, after, 0o600)
	}}}
}

// kube-bench takes the first of these that exists for the kubelet's unit, and fails a node that has none.
const (
	kubeadmDropIn = "/etc/systemd/system/kubelet.service.d/10-kubeadm.conf"
	ownUnit       = "/etc/systemd/system/kubelet.service"
)

// signpost has no settings, because /etc/systemd outlives the image.
const signpost = "# Written by kairos-kubeadm for kube-bench. The kubelet's unit is in " + paths.Units + ", and has the same mode.\n"

// KubeletUnit makes the kubelet's unit files in /etc private if strict, and leaves a signpost there if there are none.
func (m Machine) KubeletUnit(strict bool) []concern.Step {
	ours := bytes.Equal(m.Disk.Content(kubeadmDropIn), []byte(signpost))
	// One in /etc would hide the image's drop-in of that name.
	others := !ours && m.Disk.Exists(kubeadmDropIn) != machine.No ||
		m.Disk.AnyExists(ownUnit, "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf") != machine.No
	step := func(name string, change func(path string) error) []concern.Step {
		return []concern.Step{{Name: name + " " + kubeadmDropIn, Apply: func(ctx context.Context) error {
			if err := change(kubeadmDropIn); err != nil {
				return err
			}
			_, err := m.Run(ctx, "systemctl", "daemon-reload")
			return err
		}}}
	}
	// Kairos copies an image's file only over an older one, and provider-kubeadm's image needs its own here.
	oldest := time.Unix(0, 0)
	info, err := m.Disk.Stat(kubeadmDropIn)
	switch wanted := strict && !others; {
	case ours && !wanted:
		return step("remove", m.Disk.Remove)
	case wanted && (err != nil || !info.ModTime().Equal(oldest)):
		return step("write", func(path string) error {
			if err := m.Disk.Write(path, []byte(signpost), 0o600); err != nil {
				return err
			}
			return m.Disk.SetModified(path, oldest)
		})
	case strict:
		return m.Modes([]string{kubeadmDropIn, ownUnit})
	}
	return nil
}
