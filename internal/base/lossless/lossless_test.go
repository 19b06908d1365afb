package lossless

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// tree is a record as an earlier release knows it, with each way of holding another.
type tree struct {
	count
	Pointer *tree           `json:"pointer,omitempty"`
	Value   leaf            `json:"value,omitzero"`
	List    []leaf          `json:"list,omitempty"`
	Map     map[string]leaf `json:"map,omitempty"`
}

type count struct {
	Count int `json:"count,omitempty"`
}

type leaf struct {
	Name string `json:"name,omitempty"`
}

// laterTree is the same record in a later release, which has added a field at each level.
type laterTree struct {
	count
	Pointer *laterTree           `json:"pointer,omitempty"`
	Value   laterLeaf            `json:"value,omitzero"`
	List    []laterLeaf          `json:"list,omitempty"`
	Map     map[string]laterLeaf `json:"map,omitempty"`
	Added   uint64               `json:"added,omitempty"`
}

type laterLeaf struct {
	Name  string `json:"name,omitempty"`
	Added uint64 `json:"added,omitempty"`
}

type chance struct{ *rand.Rand }

// added is mostly too large for a float64.
func (c chance) added() uint64 { return c.Uint64() * uint64(c.IntN(2)) }

func (c chance) name() string { return fmt.Sprint("<", c.Uint64(), ">") }

func (c chance) tree(depth int) *laterTree {
	made := &laterTree{count: count{c.IntN(2)}, Added: c.added(), Value: laterLeaf{Added: c.added()}, Map: map[string]laterLeaf{}}
	if c.IntN(2) == 0 {
		made.Value.Name = c.name()
	}
	for i := range c.IntN(4) {
		made.List = append(made.List, laterLeaf{c.name(), c.added()})
		made.Map[fmt.Sprint(i)] = laterLeaf{c.name(), c.added()}
	}
	if depth > 0 {
		made.Pointer = c.tree(depth - 1)
	}
	return made
}

// change does the same to both, somewhere. What the later release's own types make of it is the truth.
func (c chance) change(record *Record[tree], later *laterTree) {
	earlier, path := &record.Value, []string{}
	for earlier.Pointer != nil && c.IntN(2) == 0 {
		earlier, later, path = earlier.Pointer, later.Pointer, append(path, "pointer")
	}
	name, key := c.name(), fmt.Sprint(c.IntN(4))
	if earlier.Map == nil {
		earlier.Map, later.Map = map[string]leaf{}, map[string]laterLeaf{}
	}
	switch c.IntN(13) {
	case 0:
		earlier.Count = c.IntN(2)
		later.Count = earlier.Count
	case 1:
		earlier.Pointer, later.Pointer = nil, nil
	case 2:
		earlier.Pointer, later.Pointer = &tree{}, &laterTree{}
	case 3:
		earlier.Value.Name, later.Value.Name = name, name
	case 4:
		earlier.Value, later.Value = leaf{name}, laterLeaf{Name: name}
		record.Replaces(append(path, "value")...)
	case 5:
		if earlier.Value != (leaf{}) {
			earlier.Value, later.Value = leaf{}, laterLeaf{}
		}
	case 6:
		earlier.List, later.List = slices.Insert(earlier.List, 0, leaf{name}), slices.Insert(later.List, 0, laterLeaf{Name: name})
	case 7:
		kept := c.IntN(len(earlier.List) + 1)
		earlier.List, later.List = earlier.List[kept:], later.List[kept:]
	case 8:
		slices.Reverse(earlier.List)
		slices.Reverse(later.List)
	case 9:
		delete(earlier.Map, key)
		delete(later.Map, key)
	case 10:
		earlier.Map[key], later.Map[key] = leaf{name}, laterLeaf{name, later.Map[key].Added}
	case 11:
		earlier.Map[key], later.Map[key] = leaf{name}, laterLeaf{Name: name}
		record.Replaces(append(path, "map")...)
	case 12:
		*earlier = tree{count: count{earlier.Count + 1}, Pointer: earlier.Pointer, Map: earlier.Map}
		*later = laterTree{count: earlier.count, Pointer: later.Pointer, Map: later.Map}
		record.Replaces(path...)
	}
}

func TestEarlierReleaseStoresWhatTheLaterWould(t *testing.T) {
	for seed := range uint64(400) {
		c := chance{rand.New(rand.NewPCG(seed, 0))}
		later := c.tree(c.IntN(4))
		stored := encode(later)
		var record Record[tree]
		if err := record.Decode(stored); err != nil {
			t.Fatal(err)
		}
		for range 8 {
			c.change(&record, later)
			next, err := record.Encode()
			var got laterTree
			if err != nil || json.Unmarshal(next, &got) != nil || !bytes.Equal(encode(got), encode(later)) {
				t.Fatalf("seed %d (%v):\nfrom %s\ngot  %s\nwant %s", seed, err, stored, next, encode(later))
			}
			stored = next
		}
	}
}

func TestWhatCountsAsKnown(t *testing.T) {
	type sample struct {
		Untagged int
		Done     bool           `json:"done,omitempty"`
		Hidden   int            `json:"-"`
		At       time.Time      `json:"at,omitzero"`
		Bytes    []byte         `json:"bytes,omitempty"`
		Free     map[string]any `json:"free,omitempty"`
		List     []leaf         `json:"list,omitempty"`
	}
	for _, tt := range []struct {
		name, stored, want string
		change             func(*sample)
	}{
		{"nothing unknown", `{"done":true, "Untagged":1}`, `{"Untagged":1,"done":true}`, func(*sample) {}},
		{"a zero that was written out", `{"done":false,"x":1}`, `{"Untagged":0,"done":true,"x":1}`, func(s *sample) { s.Done = true }},
		{"another case", `{"DONE":true,"untagged":1}`, `{"Untagged":0}`, func(s *sample) { *s = sample{} }},
		{"a field that is not stored", `{"Hidden":1}`, `{"Hidden":1,"Untagged":0}`, func(s *sample) { s.Hidden = 2 }},
		{"values with a form of their own", `{"at":"2020-01-01T00:00:00Z","bytes":"AA==","x":null}`, `{"Untagged":0,"x":null}`, func(s *sample) { *s = sample{} }},
		{"a free-form document", `{"free":{"a":{"b":1}}}`, `{"Untagged":0,"free":{"a":{}}}`, func(s *sample) { s.Free["a"] = map[string]any{} }},
		{"equal items", `{"list":[{},{"x":1},{"x":2}]}`, `{"Untagged":0,"list":[{},{"x":1},{"x":2},{}]}`, func(s *sample) { s.List = append(s.List, leaf{}) }},
	} {
		var record Record[sample]
		if err := record.Decode([]byte(tt.stored)); err != nil {
			t.Fatal(err)
		}
		tt.change(&record.Value)
		if got, err := record.Encode(); err != nil || string(got) != tt.want {
			t.Errorf("%s: got %s (%v), want %s", tt.name, got, err, tt.want)
		}
	}
}
