package fleet

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/workstation/generate"
	"kairos-kubeadm/internal/workstation/inventory"
	"kairos-kubeadm/internal/workstation/vault"
)

// Options are the command's.
type Options struct {
	// Version is the Kubernetes that a site's cloud-configs are checked for. It is called from several goroutines.
	Version  func(inventory.Cluster) domain.Version
	Identity *vault.Identity
	// Check has Generate write nothing.
	Check bool
}

// Outcome is what came of one site. With Problems, it has no Files.
type Outcome struct {
	Site
	generate.Result
}

// Failed reports whether the site has problems.
func (o Outcome) Failed() bool { return len(o.Result.Problems) > 0 }

// Report has each finding once, however many sites have it.
type Report struct {
	Problems, Warnings []reading.Problem
	Outcomes           []Outcome
}

// OptionsFor are those with which generate makes a site's files.
func (f Fleet) OptionsFor(site Site, identity *vault.Identity) generate.Options {
	return f.optionsFor(identity)(site)
}

// optionsFor does once what is the same for all sites.
func (f Fleet) optionsFor(identity *vault.Identity) func(Site) generate.Options {
	// Before the first secret exists, and not for a run in which every site fails.
	prepare := sync.OnceValues(func() (inventory.Findings, error) {
		secrets, dir := f.pathsOf("*")
		return generate.PrepareRepository(generate.Options{Source: f.Path, Dir: dir, SecretsPath: secrets, Identity: identity}, f.file.Recipients)
	})
	claim, credentials := f.claims(), generate.SharedCredentials(f.Path, identity)
	return func(site Site) generate.Options {
		return generate.Options{
			Source: f.Path, Dir: site.Dir, SecretsPath: site.SecretsPath, Identity: identity,
			Credentials: credentials, Prepare: prepare, Claim: func(hash string) error { return claim(site, hash) },
		}
	}
}

// Generate writes the files of each site that has no problem.
func (f Fleet) Generate(sites []Site, o Options) Report {
	if len(f.Problems) > 0 {
		return f.report(nil)
	}
	optionsFor := f.optionsFor(o.Identity)
	outcomes := each(sites, func(site Site) (generate.Result, error) {
		own := optionsFor(site)
		own.Version, own.Check = o.Version(site.Cluster), o.Check
		result, err := generate.Run(site.Cluster, own)
		for i, file := range result.Files {
			// So that memory does not grow by every cloud-config of the fleet.
			result.Files[i] = generate.File{Machine: file.Machine, Path: file.Path, Change: file.Change, Differences: file.Differences}
		}
		return result, err
	})
	f.nameLeftovers()
	return f.report(outcomes)
}

// Validate checks what Generate would make for new clusters. It needs no secret, and writes nothing.
func (f Fleet) Validate(sites []Site, o Options) Report {
	credentials := generate.SharedCredentials(f.Path, o.Identity)
	return f.report(each(sites, func(site Site) (generate.Result, error) {
		result, err := generate.Validate(site.Cluster, generate.Options{Source: f.Path, Version: o.Version(site.Cluster), Credentials: credentials})
		for i, file := range result.Files {
			result.Files[i] = generate.File{Machine: file.Machine, Config: file.Config}
		}
		return result, err
	}))
}

func each(sites []Site, work func(Site) (generate.Result, error)) []Outcome {
	outcomes := make([]Outcome, len(sites))
	var group errgroup.Group
	// More than there are processors, since each file waits for the disk.
	group.SetLimit(8 * runtime.GOMAXPROCS(0))
	for i, site := range sites {
		group.Go(func() error {
			var result generate.Result
			if len(site.Problems) == 0 {
				var err error
				if result, err = work(site); err != nil {
					site.refuse(err)
				}
			}
			result.Problems, result.Warnings = append(site.Problems, result.Problems...), append(site.Warnings, result.Warnings...)
			if len(result.Problems) > 0 {
				result.Files = nil
			}
			outcomes[i] = Outcome{site, result}
			return nil
		})
	}
	_ = group.Wait() // None fails.
	return outcomes
}

// claims keeps a copied secrets file from making two sites one cluster.
func (f Fleet) claims() func(site Site, hash string) error {
	var mu sync.Mutex
	owners := map[string]string{}
	for _, site := range f.Sites {
		for _, hash := range site.CAHashes {
			if owners[hash] == "" {
				owners[hash] = site.Name
			}
		}
	}
	return func(site Site, hash string) error {
		mu.Lock()
		defer mu.Unlock()
		if other := owners[hash]; other != "" && other != site.Name {
			return fmt.Errorf("%s has the CA of the site %s; if it is a copy, delete it, and this site gets its own", vault.Find(site.SecretsPath), other)
		}
		owners[hash] = site.Name
		return nil
	}
}

func (f *Fleet) nameLeftovers() {
	listed := map[string]bool{}
	for _, site := range f.Sites {
		listed[site.Name] = true
	}
	entries, _ := os.ReadDir(f.sitesDir()) // Each site has said what is wrong there.
	for _, entry := range entries {
		if secrets, _ := f.pathsOf(entry.Name()); !listed[entry.Name()] && entry.IsDir() {
			if recorded, _ := generate.RecordedCAs(secrets); len(recorded) > 0 {
				f.Warn(yamltree.Position{File: filepath.Dir(secrets)}, "", "its site is no longer listed",
					"move the directory away if the site is closed; under another name in the fleet file it is a new cluster")
			}
		}
	}
}

func (f Fleet) report(outcomes []Outcome) Report {
	var all inventory.Findings
	add := func(found inventory.Findings) {
		for _, p := range found.Problems {
			all.Refuse(yamltree.Position{File: p.File, Line: p.Line}, p.Key, p.Message, p.Fix)
		}
		for _, p := range found.Warnings {
			all.Warn(yamltree.Position{File: p.File, Line: p.Line}, p.Key, p.Message, p.Fix)
		}
	}
	add(f.Findings)
	for _, outcome := range outcomes {
		add(outcome.Result.Findings)
	}
	return Report{all.Problems, all.Warnings, outcomes}
}
