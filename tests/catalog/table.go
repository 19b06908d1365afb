package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// table has what each minor that was asked says of each sort and name, such as "flag v".
type table struct {
	minors []int
	facts  map[string]map[int]string
}

type tables map[string]*table

// column is one minor's part of a table.
type column struct {
	*table
	minor int
}

func (all tables) of(name string, minor int) column {
	if all[name] == nil {
		all[name] = &table{facts: map[string]map[int]string{}}
	}
	all[name].minors = append(all[name].minors, minor)
	return column{all[name], minor}
}

func (c column) add(sort, name, fact string) {
	key := sort + " " + name
	if c.facts[key] == nil {
		c.facts[key] = map[int]string{}
	}
	c.facts[key][c.minor] = fact
}

// names are those of a sort that any minor has had so far.
func (t *table) names(sort string) (names []string) {
	for _, key := range slices.Sorted(maps.Keys(t.facts)) {
		if name, found := strings.CutPrefix(key, sort+" "); found {
			names = append(names, name)
		}
	}
	return names
}

// latest is what the last minor to have a name said of it, or "".
func (t *table) latest(sort, name string) (fact string) {
	for _, minor := range t.minors {
		if said, has := t.facts[sort+" "+name][minor]; has {
			fact = said
		}
	}
	return fact
}

// text joins neighbouring minors that say the same into one span.
func (t *table) text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "# Made by `make catalog`. Do not edit.\nasked minors %s\n", strings.Trim(fmt.Sprint(t.minors), "[]"))
	for _, key := range slices.Sorted(maps.Keys(t.facts)) {
		out.WriteString(key)
		for i := 0; i < len(t.minors); i++ {
			first := t.minors[i]
			fact, has := t.facts[key][first]
			if !has {
				continue
			}
			for ; i+1 < len(t.minors); i++ {
				if next, has := t.facts[key][t.minors[i+1]]; !has || next != fact {
					break
				}
			}
			out.WriteString(strings.TrimSuffix(fmt.Sprintf(" %d-%d=%s", first, t.minors[i], fact), "="))
		}
		out.WriteString("\n")
	}
	return out.String()
}
