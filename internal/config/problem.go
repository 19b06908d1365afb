package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"kairos-kubeadm/internal/base/yamltree"
)

// maxFindings bounds each list, so that a huge broken file gives a report of useful size.
const maxFindings = 200

// Problem is one finding, be it a refusal or a warning. It holds no secret.
type Problem struct {
	File string `json:"file"`
	// Line counts from 1, and is 0 where no line applies.
	Line int `json:"line"`
	// Key is the dotted path from the top of the file, where one applies.
	Key     string `json:"key"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// String gives "file:line: key: message; fix".
func (p Problem) String() string {
	text := p.File
	if p.Line > 0 {
		text += ":" + strconv.Itoa(p.Line)
	}
	if p.Key != "" {
		text += ": " + p.Key
	}
	return text + ": " + p.Message + "; " + p.Fix
}

// findings collects problems of one severity.
type findings struct {
	list    []Problem
	omitted int
}

func (f *findings) full() bool { return len(f.list) >= maxFindings }

func (f *findings) add(at yamltree.Position, key, message, fix string) {
	p := Problem{File: at.File, Line: at.Line, Key: key, Message: message, Fix: fix}
	if f.full() {
		f.omitted++
	} else if !slices.Contains(f.list, p) {
		f.list = append(f.list, p)
	}
}

// sorted returns the findings in the order of their lines.
func (f *findings) sorted() []Problem {
	slices.SortStableFunc(f.list, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	if f.omitted == 0 {
		return f.list
	}
	return append(f.list, Problem{
		File: f.list[len(f.list)-1].File, Message: fmt.Sprintf("%d more findings are not shown", f.omitted), Fix: "fix these first",
	})
}

func (l *loader) refuse(e *entry, message, fix string) {
	e.refused = true
	l.problems.add(e.Position, l.keyOf(e), message, fix)
}

func (l *loader) warn(e *entry, message, fix string) {
	l.warnings.add(e.Position, l.keyOf(e), message, fix)
}

const (
	hiddenValue = "the value"
	maxShown    = 80
	// A shorter token would match ordinary words.
	minRecognisedToken = 8
)

// secretLike matches credentials in a URL, a bootstrap token and a certificate key.
var secretLike = regexp.MustCompile(`@|[a-z0-9]{6}\.[a-z0-9]{16}|[0-9a-f]{32}`)

func (l *loader) mayBeSecret(text string) bool {
	return secretLike.MatchString(text) || len(l.token) >= minRecognisedToken && strings.Contains(text, l.token)
}

// quote shows a value that is not meant to be secret, unless it looks as if a
// secret has slipped in, as when a wrongly indented line continues the one above.
func (l *loader) quote(value string) string {
	if len(value) > maxShown || strings.Contains(value, "\n") || l.mayBeSecret(value) {
		return hiddenValue
	}
	return strconv.Quote(value)
}

// showKey cuts a key off where a value may have run into it, as in "cluster_token:secret".
func (l *loader) showKey(key string) string {
	shown := key[:min(len(key), maxShown)]
	if end := strings.IndexFunc(shown, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./<", r)
	}); end >= 0 {
		shown = shown[:end]
	}
	if l.mayBeSecret(shown) {
		shown = ""
	}
	if shown != key || key == "" {
		shown += "…"
	}
	return shown
}

// keyOf gives an entry's dotted path.
func (l *loader) keyOf(e *entry) string {
	switch {
	case e.parent == nil:
		return e.name
	case e.parent.kind == listEntry && e.name == "":
		return fmt.Sprintf("%s[%d]", l.keyOf(e.parent), e.index)
	}
	return l.keyOf(e.parent) + "." + l.showKey(e.name)
}
