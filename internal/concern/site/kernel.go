package site

import (
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
)

// What we changed in the kernel is noted under /run, which a reboot forgets along with the change.
const (
	sysctlNotes = paths.Run + "/sysctls"
	moduleNotes = paths.Run + "/modules"
)

type sysctlNote struct {
	Before, Wanted string
	// Shown is how the kernel spells Wanted.
	Shown string
}

func sysctlPath(key string) string { return "/proc/sys/" + strings.ReplaceAll(key, ".", "/") }

// Sysctls sets wanted, and puts back those that we set before and that are not wanted any more.
func (m Machine) Sysctls(wanted map[string]string) []concern.Step {
	var steps []concern.Step
	noteOf := func(key string) (note sysctlNote, found bool) {
		return note, json.Unmarshal(m.Disk.Content(filepath.Join(sysctlNotes, key)), &note) == nil
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		note, noted := noteOf(key)
		now := string(m.Disk.Content(sysctlPath(key)))
		if slices.Equal(strings.Fields(now), strings.Fields(wanted[key])) || noted && note.Wanted == wanted[key] && note.Shown == now {
			continue
		}
		steps = append(steps, concern.Step{Name: "set " + key, Apply: func(context.Context) error {
			// Read now, since a module that was just loaded may have brought it.
			if !noted {
				note.Before = string(m.Disk.Content(sysctlPath(key)))
			}
			if err := m.setSysctl(key, wanted[key]); err != nil {
				return err
			}
			note.Wanted, note.Shown = wanted[key], string(m.Disk.Content(sysctlPath(key)))
			encoded, _ := json.Marshal(note) // Strings always encode.
			return m.Disk.Write(filepath.Join(sysctlNotes, key), encoded, 0o600)
		}})
	}
	for _, path := range m.Disk.Glob(sysctlNotes + "/[a-z]*") {
		key := filepath.Base(path)
		if note, _ := noteOf(key); wanted[key] == "" {
			steps = append(steps, concern.Step{Name: "put back " + key, Apply: func(context.Context) error {
				if err := m.setSysctl(key, note.Before); err != nil && m.exists(sysctlPath(key)) {
					return err
				}
				return m.Disk.Remove(path)
			}})
		}
	}
	return steps
}

func (m Machine) setSysctl(key, value string) error {
	if _, err := m.Disk.Stat(sysctlPath(key)); err != nil {
		return err
	}
	return m.Disk.Overwrite(sysctlPath(key), []byte(value), 0o644)
}

// Modules loads wanted, and unloads those that we loaded and that are not wanted any more.
func (m Machine) Modules(wanted []string) []concern.Step {
	var steps []concern.Step
	for _, name := range wanted {
		// One that is built in may not be listed, so the note counts too.
		if note := filepath.Join(moduleNotes, name); !m.exists(note) && !m.exists("/sys/module/"+strings.ReplaceAll(name, "-", "_")) {
			steps = append(steps, concern.Step{Name: "load " + name, Apply: func(ctx context.Context) error {
				if _, err := m.Run(ctx, "modprobe", name); err != nil {
					return err
				}
				return m.Disk.Write(note, nil, 0o600)
			}})
		}
	}
	for _, note := range m.Disk.Glob(moduleNotes + "/[A-Za-z0-9]*") {
		if name := filepath.Base(note); !slices.Contains(wanted, name) {
			steps = append(steps, concern.Step{Name: "unload " + name, Apply: func(ctx context.Context) error {
				// One that is in use stays until the next boot.
				_, _ = m.Run(ctx, "modprobe", "--remove", name)
				return m.Disk.Remove(note)
			}})
		}
	}
	return steps
}
