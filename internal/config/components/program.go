package components

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	cliflag "k8s.io/component-base/cli/flag"

	"kairos-kubeadm/internal/config/reading"
)

// program is one component with its settings.
type program struct {
	*checker
	// title names it in a sentence, and binary in the tables.
	title, binary string
	// settings are its flags, or the kubelet's fields.
	settings *setting
	// partial says that it gets further settings which cannot be seen from here, so that one which is missing may well be there.
	partial bool
	// applies reports whether a setting reaches the program from this file.
	applies func(*setting) bool
}

func (p *program) get(path string) *setting { return p.settings.get(path) }

// certain reports whether the program will get these very settings. nil stands for a default.
func (p *program) certain(involved ...*setting) bool {
	return !slices.ContainsFunc(involved, func(s *setting) bool { return s == nil && p.partial || s != nil && (!p.applies(s) || p.inherits(s)) })
}

// breaks reports settings that cannot work, at the first that is given.
func (p *program) breaks(message, fix string, involved ...*setting) {
	if p.partial && slices.Contains(involved, nil) {
		fix += ", unless a patch or the cluster's own settings see to that"
	}
	if s := p.own(involved...); s != nil {
		p.fail(p.certain(involved...), s.at, message, fix)
	}
}

// dies is breaks for settings that the program exits with.
func (p *program) dies(because, fix string, involved ...*setting) {
	p.breaks(because+", so "+p.title+" would exit", fix, involved...)
}

func (p *program) warn(s *setting, message, fix string) {
	if p.own(s) != nil && !s.at.Refused {
		p.Warn(s.at, message, fix)
	}
}

// doubting is the same program, of which every finding is a warning.
func (p *program) doubting() *program {
	doubted := *p
	doubted.applies = func(*setting) bool { return false }
	return &doubted
}

// limit is the range of a number, or of a duration in seconds.
type limit struct {
	name      string
	low, high float64
	unit      string
}

var endless = math.Inf(1)

func (p *program) within(s *setting, l limit) {
	if number, ok := s.number(); ok && (number < l.low || number > l.high) {
		show := func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) + l.unit }
		fix := "write " + show(l.low) + " or more"
		if l.high != endless {
			fix = "write a value from " + show(l.low) + " to " + show(l.high)
		}
		p.dies(p.Quote(s.text)+" is out of range", fix, s)
	}
}

// among checks each word of a setting. A later release may know more.
func (p *program) among(s *setting, choices ...string) {
	for _, word := range s.words() {
		p.oneOf(s, word, choices)
	}
}

func (p *program) oneOf(s *setting, word string, choices []string) {
	near := reading.Nearest(word, choices)
	switch {
	case slices.Contains(choices, word):
	case near != "":
		p.dies(p.Quote(word)+" is not known", "did you mean "+near+"?", s)
	case p.NewerThanPinned() && !p.inherits(s):
		p.WarnUnchecked(s.at)
	default:
		const most = 8
		p.dies(p.Quote(word)+" is not known", "write one such as "+strings.Join(choices[:min(most, len(choices))], ", "), s)
	}
}

// excludes is for two settings of which only one may be given.
func (p *program) excludes(a, b *setting) {
	if a != nil && b != nil {
		p.dies(fmt.Sprintf("it cannot be used together with %s", nameOf(b)), "keep one of the two", a, b)
	}
}

// needs is for a setting that another must go with.
func (p *program) needs(s *setting, other string) {
	if s != nil && p.get(other).given() == nil {
		p.dies("it needs "+other, "set that too", s, p.get(other))
	}
}

// nameOf is a setting's name as it was written.
func nameOf(s *setting) string {
	if s.at.Name == "" {
		return s.name
	}
	return reading.ShowKey(s.at.Name)
}

func (p *program) checkTLS(suites, version *setting) {
	p.among(suites, cliflag.TLSCipherPossibleValues()...)
	p.among(version, cliflag.TLSPossibleVersions()...)
	words := suites.words()
	// Go's HTTP/2 server insists on one of these, unless the list is of no use anyway.
	if len(words) > 0 && version.value() != "VersionTLS13" && !p.get("disable-http2-serving").is(true) &&
		!slices.Contains(words, "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256") && !slices.Contains(words, "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256") {
		p.dies("the list lacks the cipher that HTTP/2 requires", "add TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", suites, version)
	}
}

func (p *program) checkLogging(g gates, format *setting) {
	if p.among(format, "text", "json"); format.value() == "json" {
		p.needsGate(g, format, "LoggingBetaOptions")
	}
}

func (p *program) checkHiddenMetrics(s *setting) {
	if previous := fmt.Sprintf("1.%d", p.Version.Minor-1); s.given() != nil && s.text != previous && !p.Version.IsZero() {
		p.dies("only the minor before the running one can be named", "write "+previous+", or remove it", s)
	}
}
