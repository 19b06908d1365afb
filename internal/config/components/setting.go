package components

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"kairos-kubeadm/internal/config/reading"
)

// setting is a value as its program gets it, wherever it was written. Its methods are safe on nil, which stands for "not given".
type setting struct {
	at *reading.Entry
	// name is a flag's, or a key.
	name, text string
	// items are a list's, or a mapping's if they have names.
	items []*setting
	// flag says that it is from a command line, where zero is no request for the default.
	flag bool
}

// settingOf leaves out what has been refused.
func settingOf(e *reading.Entry) *setting {
	if e == nil || e.Refused {
		return nil
	}
	s := &setting{at: e, name: e.Name}
	if e.Value != nil {
		s.text = fmt.Sprint(e.Value)
	}
	for _, child := range e.All() {
		if item := settingOf(child); item != nil {
			s.items = append(s.items, item)
		}
	}
	return s
}

// get follows a dotted path. Of a flag that is given twice it finds the last, which wins.
func (s *setting) get(path string) *setting {
	for name := range strings.SplitSeq(path, ".") {
		s = s.key(name)
	}
	return s
}

func (s *setting) key(name string) *setting {
	for _, item := range slices.Backward(s.all()) {
		if item.name == name {
			return item
		}
	}
	return nil
}

func (s *setting) all() []*setting {
	if s == nil {
		return nil
	}
	return s.items
}

// set puts an item in place of any of its name.
func (s *setting) set(item *setting) {
	s.items = append(slices.DeleteFunc(s.items, func(old *setting) bool { return old.name == item.name }), item)
}

// drop takes away what is at a path of keys.
func (s *setting) drop(keys []string) {
	if len(keys) > 1 {
		s.key(keys[0]).drop(keys[1:])
	} else if s != nil {
		s.items = slices.DeleteFunc(s.items, func(item *setting) bool { return item.name == keys[0] })
	}
}

// overlay merges mappings key by key, as a patch does. Lists and single values are replaced.
func (s *setting) overlay(other *setting) {
	for _, item := range other.all() {
		if old := s.key(item.name); old != nil && len(item.items) > 0 && item.items[0].name != "" {
			old.at = item.at
			old.overlay(item)
		} else {
			s.set(item)
		}
	}
}

func (s *setting) value() string {
	if s == nil {
		return ""
	}
	return s.text
}

// given is s, or nil if it is empty or what a program takes for "unset".
func (s *setting) given() *setting {
	if s == nil || len(s.items) == 0 && (s.text == "" || s.text != "0" && s.is(false)) {
		return nil
	}
	if d, err := time.ParseDuration(s.text); err == nil && d == 0 {
		return nil
	}
	return s
}

func (s *setting) is(value bool) bool {
	parsed, err := strconv.ParseBool(s.value())
	return err == nil && parsed == value
}

// number reads a number, or a duration as seconds.
func (s *setting) number() (float64, bool) {
	if whole, err := strconv.ParseInt(s.value(), 0, 64); err == nil {
		return float64(whole), true
	}
	if d, err := time.ParseDuration(s.value()); err == nil {
		return d.Seconds(), true
	}
	number, err := strconv.ParseFloat(s.value(), 64)
	return number, err == nil
}

// or is the number, or a default.
func (s *setting) or(fallback float64) float64 {
	if number, ok := s.number(); ok {
		return number
	}
	return fallback
}

// words are a list's items, or what commas part in a flag's value.
func (s *setting) words() (words []string) {
	for _, item := range s.all() {
		words = append(words, item.text)
	}
	for word := range strings.SplitSeq(s.value(), ",") {
		if word != "" {
			words = append(words, word)
		}
	}
	return words
}

// pairs reads a flag's value such as "a=1,b=2" into a mapping.
func (s *setting) pairs(separator string) *setting {
	mapping := &setting{at: s.at, name: s.name, flag: true}
	for _, word := range s.words() {
		name, text, _ := strings.Cut(word, separator)
		mapping.items = append(mapping.items, &setting{at: s.at, name: strings.TrimSpace(name), text: strings.TrimSpace(text), flag: true})
	}
	return mapping
}

// first is the first that is there, or nil.
func first(settings ...*setting) *setting {
	if i := slices.IndexFunc(settings, func(s *setting) bool { return s != nil }); i >= 0 {
		return settings[i]
	}
	return nil
}
