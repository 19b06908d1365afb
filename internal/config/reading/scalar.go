package reading

import (
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/api/resource"

	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/config/shape"
)

// Trim removes the spaces, visible or not, that pasting leaves around a value.
func Trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' })
}

// decodeScalar goes by the field's type rather than by YAML's guess, so 1.10 stays
// "1.10" where text belongs, and "60" is a number where a number belongs.
func (r *Reading) decodeScalar(e *Entry, n *yamltree.Node, s *shape.Shape) {
	text := Trim(n.Text)
	var ok bool
	switch s.Kind {
	case shape.Text:
		if strings.Contains(text, "\n") {
			text = n.Text // The layout of several lines is part of the value.
		}
		r.decodeText(e, text, s)
		return
	case shape.Bool:
		e.Value, ok = parseBool(text)
	case shape.Integer:
		e.Value, ok = parseInteger(text, s)
	case shape.Number:
		e.Value, ok = ParseNumber(text)
	case shape.Duration:
		e.Value, ok = parseDuration(text)
	case shape.DurationOrNanoseconds:
		if e.Value, ok = parseInteger(text, &shape.Shape{Bits: 64}); !ok {
			e.Value, ok = parseDuration(text)
		}
	case shape.Quantity:
		e.Value, ok = text, IsQuantity(text)
	case shape.Time:
		_, err := time.Parse(time.RFC3339, text)
		e.Value, ok = text, err == nil
	default:
		r.refuseForm(e, n, s)
		return
	}
	if !ok {
		fix := "write " + s.Describe()
		if s.Kind == shape.Integer {
			low, high := integerRange(s)
			fix += fmt.Sprintf(" from %d to %d, without leading zeros", low, high)
		}
		r.Refuse(e, "wrong type: "+r.Quote(text)+" does not fit here", fix)
	}
}

func (r *Reading) decodeText(e *Entry, text string, s *shape.Shape) {
	e.Value = text
	switch {
	case text == "":
	case strings.ContainsRune(text, 0):
		r.Refuse(e, "the value holds a NUL character", "remove it")
	case s.Path && (!path.IsAbs(text) || strings.ContainsFunc(text, unicode.IsControl)):
		r.Refuse(e, r.Quote(text)+" is not an absolute path", "write it on one line, starting with /")
	case len(s.Choices) > 0:
		if i := slices.IndexFunc(s.Choices, func(choice string) bool { return strings.EqualFold(choice, text) }); i >= 0 {
			e.Value = s.Choices[i]
		} else if s.Upstream && r.NewerThanPinned() && Nearest(text, s.Choices) == "" {
			r.WarnUnchecked(e)
		} else {
			r.Refuse(e, r.Quote(text)+" is not a known value", "write "+s.Describe())
		}
	}
}

func isIPv6(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Is6()
}

// parseBool takes YAML 1.1's words too, as kubeadm does.
func parseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on":
		return true, true
	case "false", "no", "n", "off":
		return false, true
	}
	return false, false
}

func integerRange(s *shape.Shape) (low, high int64) {
	if s.Unsigned {
		return 0, 1<<s.Bits - 1
	}
	high = math.MaxInt64 >> (64 - s.Bits)
	return -high - 1, high
}

func parseInteger(text string, s *shape.Shape) (json.Number, bool) {
	value, err := strconv.ParseInt(text, 0, 64)
	if decimal, decimalErr := strconv.ParseInt(text, 10, 64); decimalErr == nil && (err != nil || decimal != value) {
		return "", false // 0110 is 72 to YAML and 110 to people.
	}
	if err != nil {
		float, err := strconv.ParseFloat(text, 64)
		if err != nil || float != math.Trunc(float) || math.Abs(float) > 1<<53 {
			return "", false
		}
		value = int64(float)
	}
	low, high := integerRange(s)
	return json.Number(strconv.FormatInt(value, 10)), low <= value && value <= high
}

func ParseNumber(text string) (json.Number, bool) {
	value, err := strconv.ParseFloat(text, 64)
	return json.Number(strconv.FormatFloat(value, 'g', -1, 64)), err == nil && !math.IsInf(value, 0) && !math.IsNaN(value)
}

func parseDuration(text string) (string, bool) {
	if text == "0" {
		return "0s", true
	}
	_, err := time.ParseDuration(text)
	return text, err == nil
}

// IsQuantity reports whether Kubernetes reads text as an amount, such as 512Mi.
func IsQuantity(text string) bool {
	// The parser's time grows with the value, so a long number or exponent never reaches it.
	if i := strings.IndexAny(text, "eE"); len(text) > maxShown || i >= 0 && len(text)-i > len("e+99") {
		return false
	}
	_, err := resource.ParseQuantity(text)
	return err == nil
}

// ParseBool reads true, false, yes, no and the like.
func ParseBool(text string) (value, ok bool) { return parseBool(Trim(text)) }
