// Package fleet is a fleet file with the directories of its sites: who is in the fleet, and generating for all of them.
package fleet

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"aead.dev/minisign"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/workstation/generate"
	"kairos-kubeadm/internal/workstation/inventory"
	"kairos-kubeadm/internal/workstation/vault"
)

// DefaultPath is the fleet file of a command that is told of none.
const DefaultPath = "fleet.yaml"

// Fleet is what can be known without any secret.
type Fleet struct {
	Path, Name string
	// Keys are the minisign public keys of the shared `update` section.
	Keys []string
	// Rings are in the order in which they get an update.
	Rings []string
	Sites []Site
	// Findings concern every site.
	inventory.Findings

	file inventory.Fleet
}

// Site is one cluster.
type Site struct {
	Name, Ring string
	// CAHashes are those of the CAs that it may have now: none before its first `generate`, and two during a `rotate`.
	CAHashes []string
	Machines []Machine
	// SecretsPath is without the ending of an encrypted file. Dir has the cloud-configs.
	SecretsPath, Dir string
	Cluster          inventory.Cluster
	inventory.Findings
}

// Machine is one of a site's.
type Machine struct {
	Name string
	// Serial is as written, and unique in any letter case. MAC is like 52:54:00:ab:cd:ef. Either may be empty.
	Serial, MAC string
	// File is where `generate` puts its cloud-config.
	File string
}

// IsAt reports whether path is a fleet file, sound or not. Other programs have a fleet.yaml too.
func IsAt(path string) bool {
	data, err := reading.ReadFile(path)
	return err == nil && inventory.IsFleetFile(data)
}

// Read fails for any problem in the file, with each on a line.
func Read(path string) (Fleet, error) { return ReadFor(path) }

// ReadFor is Read for these sites, if any are named. It leaves out the others, and their problems.
func ReadFor(path string, sites ...string) (Fleet, error) {
	data, err := reading.ReadFile(path)
	if err != nil {
		return Fleet{}, err
	} else if !inventory.IsFleetFile(data) {
		return Fleet{}, fmt.Errorf("%s is not a fleet file, which has the keys fleet and sites", path)
	}
	f := Parse(path, data)
	if f.Sites, err = f.Pick(sites...); err != nil {
		return f, err
	}
	problems := slices.Clone(f.Problems)
	for _, site := range f.Sites {
		problems = append(problems, site.Problems...)
	}
	return f, asError(problems)
}

func asError(problems []reading.Problem) error {
	var all []error
	for _, p := range problems[:min(len(problems), reading.MaxFindings)] {
		all = append(all, errors.New(p.String()))
	}
	return errors.Join(all...)
}

// Parse is Read for whoever has the file's content, and shows the findings.
func Parse(path string, data []byte) Fleet {
	file := inventory.ReadFleet(path, data)
	f := Fleet{Path: path, Name: file.Name, Rings: file.Rings, Findings: file.Findings, file: file}
	if len(f.Problems) > 0 {
		return f
	}
	f.readKeys()
	owners := map[string]string{}
	for _, listed := range file.Sites {
		site := f.siteOf(listed)
		for _, hash := range site.CAHashes {
			if other, taken := owners[hash]; taken && other != site.Name {
				site.Refuse(listed.Position, site.Name, "it has the CA of the site "+other, "if its directory or its caHash is a copy, delete that, and it gets its own")
			} else {
				owners[hash] = site.Name
			}
		}
		f.Sites = append(f.Sites, site)
	}
	return f
}

func (f *Fleet) readKeys() {
	section := yamltree.Merge(f.file.Shared.Config, f.file.ControlPlanes.Config).Get("update")
	keys := section.Get("keys")
	items := yamltree.ItemsOf(keys)
	if keys != nil && keys.Kind != yamltree.List && keys.Kind != yamltree.Null {
		items = []*yamltree.Node{keys}
	}
	for _, item := range items {
		var key minisign.PublicKey
		if key.UnmarshalText([]byte(reading.Trim(item.Text))) != nil {
			f.Refuse(item.Position, "config.update.keys", "it is not a minisign public key", "write the public key itself, RW…, that `kairos-kubeadm update keygen` prints")
		} else {
			f.Keys = append(f.Keys, key.String())
		}
	}
}

func (f Fleet) sitesDir() string { return filepath.Join(filepath.Dir(f.Path), "sites") }

func (f Fleet) pathsOf(site string) (secrets, dir string) {
	return filepath.Join(f.sitesDir(), site, "secrets.yaml"), filepath.Join(f.sitesDir(), site, "cloud-configs")
}

func (f Fleet) siteOf(listed inventory.Site) Site {
	site := Site{Name: listed.Name, Ring: listed.Ring, Cluster: listed.Cluster, Findings: listed.Findings}
	site.SecretsPath, site.Dir = f.pathsOf(site.Name)
	for _, m := range listed.Machines {
		site.Machines = append(site.Machines, Machine{Name: m.Name, Serial: m.Serial, MAC: m.MAC, File: generate.PathIn(site.Dir, m)})
	}
	var err error
	if site.CAHashes, err = generate.RecordedCAs(site.SecretsPath); err != nil {
		site.refuse(err)
	} else if pin := listed.CAPin.Hash; len(site.CAHashes) == 0 && pin != "" {
		site.CAHashes = []string{pin}
	}
	return site
}

// Hosts may lead to its control planes.
func (s Site) Hosts() (hosts []string) {
	for _, m := range s.Cluster.Machines {
		if m.Role.IsControlPlane() {
			hosts = append(hosts, m.Host)
		}
	}
	return hosts
}

// refuse puts an error, which says what to do after its first semicolon, at the site's line.
func (s *Site) refuse(err error) {
	message, fix, found := strings.Cut(err.Error(), "; ")
	if !found {
		fix = "put that right, and run this again"
	}
	s.Refuse(s.Cluster.Position, s.Name, message, fix)
}

// Pick returns these sites in the file's order, or all if none is named. A fleet that has problems of its own has none.
func (f Fleet) Pick(names ...string) ([]Site, error) {
	if len(f.Problems) > 0 {
		return nil, nil
	} else if len(names) == 0 {
		return f.Sites, nil
	}
	var all []string
	for _, site := range f.Sites {
		all = append(all, site.Name)
	}
	wanted := map[string]bool{}
	for _, name := range names {
		if wanted[strings.ToLower(name)] = true; slices.Contains(all, strings.ToLower(name)) {
			continue
		} else if near := reading.Nearest(name, all); near != "" {
			return nil, fmt.Errorf("%s has no site %q; did you mean %s?", f.Path, name, near)
		}
		return nil, fmt.Errorf("%s has no site %q", f.Path, name)
	}
	return slices.DeleteFunc(slices.Clone(f.Sites), func(site Site) bool { return !wanted[site.Name] }), nil
}

// Update has the fleet's name and keys, and its url or s3 with the credentials filled in. It names no site or ring.
// identity, which may be nil, is needed only for a !secret in an encrypted file.
func (f Fleet) Update(identity *vault.Identity) (domain.Update, error) {
	update, found, err := generate.FleetUpdate(f.file, generate.Options{Source: f.Path, Identity: identity})
	if err != nil || len(found.Problems) > 0 {
		return domain.Update{}, errors.Join(err, asError(found.Problems))
	} else if update == nil {
		return domain.Update{}, fmt.Errorf("%s has no update section; add one under its shared config, with keys", f.Path)
	}
	return *update, nil
}
