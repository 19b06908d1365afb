package components

import (
	"fmt"
	"strconv"
	"strings"

	"kairos-kubeadm/internal/config/catalog"
)

const gatesFlag = "feature-gates"

// gates are one program's feature gates: those that are given, over the defaults of its release.
type gates struct {
	given   *setting
	release release
	table   catalog.Table
}

// state says whether a gate is on, and which setting has made it so. One that the release lacks is on, as most end up.
func (g gates) state(name string) (on bool, by *setting) {
	entry := g.release.look(g.table, catalog.Gate, name)
	by = g.given.key(name)
	if by == nil && entry.Is("alpha") {
		by = g.given.key("AllAlpha")
	} else if by == nil && entry.Is("beta") {
		by = g.given.key("AllBeta")
	}
	if by != nil && entry.Has {
		return by.is(true), by
	}
	return !entry.Is("off") || g.release.minor < g.release.oldest, nil
}

// gatesOfFlag reads --feature-gates. A prefix names the component that a gate is for, which is "kube" for all of ours.
func gatesOfFlag(flag *setting) *setting {
	if flag == nil {
		return nil
	}
	given := flag.pairs("=")
	for _, gate := range given.items {
		gate.name = strings.TrimPrefix(gate.name, "kube:")
	}
	return given
}

// judging is p, in doubt where the release is newer than the table, since a gate's default and its lock may have changed.
func (g gates) judging(p *program) *program {
	if g.release.minor > g.table.Newest() {
		return p.doubting()
	}
	return p
}

func (p *program) checkGates(g gates) {
	for _, gate := range g.given.all() {
		entry := p.checkName(gate, g.release, g.table, catalog.Gate, gate.name)
		if _, err := strconv.ParseBool(gate.text); err != nil {
			p.dies("the feature gate "+p.Quote(gate.name)+" is neither true nor false", "write it like Name=true, with commas between gates", gate)
		} else if entry.Is("locked") && gate.is(true) != entry.Is("on") && g.release.minor >= g.release.oldest {
			g.judging(p).dies(fmt.Sprintf("the feature gate %s is locked to %t in %s", gate.name, entry.Is("on"), g.release.name(g.release.minor)), "remove it", gate)
		}
	}
	if len(g.given.all()) == 0 || g.release.minor < g.release.oldest {
		return
	}
	for name, entry := range g.table.All(catalog.Gate, min(g.release.minor, g.table.Newest())) {
		for _, needed := range entry.Needs() {
			on, by := g.state(name)
			if met, byOther := g.state(needed); on && !met && first(by, byOther) != nil {
				fix := "switch " + needed + " on too"
				if by == nil {
					fix = "switch " + name + " off too"
				}
				g.judging(p).dies(fmt.Sprintf("the feature gate %s is on, and needs %s, which is off", name, needed), fix, by, byOther)
			}
		}
	}
}

// needsGate is for a setting, which may be nil, that its program takes only while a gate is on.
func (p *program) needsGate(g gates, s *setting, gate string) {
	if s == nil {
		return
	}
	if on, by := g.state(gate); !on {
		g.judging(p).dies("it needs the feature gate "+gate+", which is off", "switch that on, or remove this", s, by)
	}
}
