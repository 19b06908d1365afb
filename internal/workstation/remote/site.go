package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/utils/atomicfile"
)

// AtOnce is how many machines are asked together. One control plane may have to pass all of that on.
const AtOnce = 8

// Site is one cluster's machines.
type Site struct {
	credentials Credentials
	// memory is the directory that remembers the machines, or "".
	memory string
	dial   func(ctx context.Context, address string) (net.Conn, error)

	mu     sync.Mutex
	roster api.Roster
	// doors are the addresses at which a control plane may answer. The last to have answered is first.
	doors []string
	// ways are those that have last worked, by the machines' names.
	ways map[string]way
}

// NewSite asks nobody yet. via are further hosts, with or without a port, that lead to a control plane.
func NewSite(credentials Credentials, via []string, memory string) *Site {
	s := &Site{credentials: credentials, memory: memory, dial: dial, ways: map[string]way{}}
	for _, host := range slices.Concat(via, credentials.Hosts) {
		s.doors = append(s.doors, withPort(host))
	}
	for _, file := range s.memoryFiles() {
		// A floating address goes when the API does, so this may be all that leads to a site which is down.
		if data, err := os.ReadFile(file); err == nil && s.roster.Machines == nil && json.Unmarshal(data, &s.roster) == nil {
			s.roster.Stale = true
		}
	}
	s.learn(s.roster)
	return s
}

func withPort(host string) string {
	if _, _, err := net.SplitHostPort(host); err == nil || host == "" {
		return host
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(domain.ManagementPort))
}

func (s *Site) memoryFiles() (files []string) {
	for _, pin := range pki.Pins(s.credentials.CA) {
		if s.memory != "" {
			files = append(files, filepath.Join(s.memory, strings.TrimPrefix(pin, "sha256:")+".json"))
		}
	}
	return files
}

func (s *Site) learn(roster api.Roster) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, known := range s.roster.Machines {
		if _, listed := roster.Find(known.Name); roster.Stale && !listed {
			roster.Machines = append(roster.Machines, known)
		}
	}
	for i, m := range roster.Machines {
		// A node writes its own address.
		roster.Machines[i].Name, roster.Machines[i].Address = api.Printable(m.Name), api.Printable(m.Address)
		if m.ControlPlane {
			s.doors = append(s.doors, withPort(roster.Machines[i].Address))
		}
	}
	s.roster, s.doors = roster, domain.Distinct(s.doors)
}

// Find asks the control planes for the cluster's machines. With an error it returns those that it remembers.
func (s *Site) Find(ctx context.Context) (api.Roster, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type told struct {
		door   string
		roster api.Roster
		err    error
	}
	doors := s.knownDoors()
	answers := make(chan told, len(doors))
	for _, door := range doors {
		go func() {
			roster, err := get[api.Roster](ctx, &Node{site: s, only: &way{address: door}, proven: true}, api.MachinesPath, statusTime)
			answers <- told{door, roster, err}
		}()
	}
	var best *told
	var failures []string
	var refusal error
	for range doors {
		if a := <-answers; a.err != nil {
			if failures = append(failures, a.err.Error()); IsRefusal(a.err) {
				refusal = a.err
			}
		} else if best = &a; !a.roster.Stale {
			break
		}
	}
	switch slices.Sort(failures); {
	case best == nil && refusal != nil:
		return api.Roster{}, refusal
	case best == nil:
		return s.Roster(), fmt.Errorf("no control plane answers (%s). If the machines are starting, wait. Otherwise check that TCP port %d is open "+
			"and that their cloud-configs have the `management` section, or name a control plane with --via",
			strings.Join(failures, "; "), domain.ManagementPort)
	}
	s.prefer(best.door)
	s.learn(best.roster)
	data, _ := json.Marshal(s.Roster()) // It is made of texts.
	for _, file := range s.memoryFiles() {
		if known, _ := os.ReadFile(file); string(known) != string(data) {
			_ = atomicfile.Write(file, data, 0o600) // It only helps, and a home may be read-only.
		}
	}
	return s.Roster(), nil
}

// Roster is the last that is known.
func (s *Site) Roster() api.Roster {
	s.mu.Lock()
	defer s.mu.Unlock()
	return api.Roster{Machines: slices.Clone(s.roster.Machines), Stale: s.roster.Stale}
}

func (s *Site) knownDoors() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.doors)
}

func (s *Site) prefer(door string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.doors = domain.Distinct(append([]string{door}, s.doors...))
}

// Named is the machine of a name or an address. An address need not be one that a control plane lists. It may float, so
// it stands for the machine that answers there now, and for no other later.
func (s *Site) Named(ctx context.Context, name string) (api.Machine, error) {
	roster := s.Roster()
	var names []string
	for _, m := range roster.Machines {
		if names = append(names, m.Name); strings.EqualFold(m.Name, name) || m.Address == name {
			return m, nil
		}
	}
	if IsAddress(name) {
		m, err := s.Node(api.Machine{Address: name}).identify(ctx)
		if listed, found := roster.Find(m.Name); found {
			m.ControlPlane = listed.ControlPlane
		}
		return m, err
	} else if len(names) == 0 {
		return api.Machine{}, errors.New("no machine is known by its name; give its address")
	}
	return api.Machine{}, fmt.Errorf("the cluster has no machine %q, but %s; one that has not joined has no node API, and says why on its screen", name, api.Some(names))
}

// IsAddress reports whether text is an IP address, or a host with a port.
func IsAddress(text string) bool {
	_, _, err := net.SplitHostPort(text)
	return err == nil || net.ParseIP(text) != nil
}

func (s *Site) waysTo(m api.Machine) (ways []way) {
	s.mu.Lock()
	defer s.mu.Unlock()
	add := func(by way) {
		if by.address != "" && !slices.Contains(ways, by) && (m.Name != "" || !by.relayed) {
			ways = append(ways, by)
		}
	}
	add(s.ways[m.Name])
	add(way{address: withPort(m.Address)})
	for _, door := range s.doors {
		add(way{door, true})
	}
	return ways
}

func (s *Site) noteWay(m api.Machine, by way) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.Name != "" {
		s.ways[m.Name] = by
	}
}

// Each does work for every item, AtOnce at a time.
func Each[T any](items []T, work func(int, T)) {
	var group errgroup.Group
	group.SetLimit(AtOnce)
	for i, item := range items {
		group.Go(func() error { work(i, item); return nil })
	}
	_ = group.Wait() // None fails.
}
