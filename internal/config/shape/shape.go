// Package shape describes what a config may hold, as read from Go types. The
// checker, the JSON Schema and the reference all come from one Shape, so they
// cannot disagree.
package shape

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Kind is the form of a value.
type Kind int

// The kinds.
const (
	Text Kind = iota
	Bool
	Integer
	Number
	Duration
	// DurationOrNanoseconds also takes a bare number.
	DurationOrNanoseconds
	Quantity
	Time
	List
	// Map has keys of the user's choice.
	Map
	// Object has Fields.
	Object
	// Args are command-line flags, as a mapping or a list.
	Args
	// Sections is an Object that may also be written as a string of YAML documents.
	Sections
	// Free is a mapping of anything, which may also be written as YAML text. It is read as that text.
	Free
)

// YAML is the type of a Free value.
type YAML string

// Shape is what one value may be.
type Shape struct {
	Kind Kind
	// Bits and Unsigned bound an Integer.
	Bits     int
	Unsigned bool
	// Choices, if any, are the values of a Text.
	Choices []string
	// Path marks a Text that is an absolute path.
	Path bool
	// Elem is the shape of a List's or Map's values.
	Elem   *Shape
	Fields []*Field
	// Open marks an Object that other programs read too, so it may have further keys.
	Open bool
	// Upstream marks a shape that Kubernetes defines, and may extend in a later release.
	Upstream bool
}

// Field is a key of an Object.
type Field struct {
	*Shape
	Name, Doc string
	Required  bool
	// Switch marks a key whose presence counts, even with no value.
	Switch bool
	// Since is the first Kubernetes minor that has the field, or 0.
	Since int
}

// Special gives the shape of a type that is not written the way Go lays it out, or nil.
type Special func(reflect.Type) *Shape

// Of builds the shape of t from its json tags. The tags doc, required, choices,
// switch and path fill in what their names say. Every call gives a tree of its own.
func Of(t reflect.Type, special Special) *Shape {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if s := special(t); s != nil {
		return s
	}
	s := &Shape{Upstream: strings.HasPrefix(t.PkgPath(), "k8s.io/")}
	switch t {
	case reflect.TypeFor[metav1.Duration](), reflect.TypeFor[time.Duration]():
		s.Kind = Duration
		return s
	case reflect.TypeFor[YAML]():
		s.Kind = Free
		return s
	case reflect.TypeFor[metav1.Time]():
		s.Kind = Time
		return s
	case reflect.TypeFor[resource.Quantity](), reflect.TypeFor[resource.QuantityValue]():
		s.Kind = Quantity
		return s
	}
	switch t.Kind() {
	case reflect.String:
		s.Kind = Text
	case reflect.Bool:
		s.Kind = Bool
	case reflect.Int, reflect.Int32, reflect.Int64:
		s.Kind, s.Bits = Integer, t.Bits()
	case reflect.Uint16, reflect.Uint32:
		s.Kind, s.Bits, s.Unsigned = Integer, t.Bits(), true
	case reflect.Float32, reflect.Float64:
		s.Kind = Number
	case reflect.Slice:
		s.Kind, s.Elem = List, Of(t.Elem(), special)
	case reflect.Map:
		s.Kind, s.Elem = Map, Of(t.Elem(), special)
	case reflect.Struct:
		s.Kind, s.Fields = Object, fieldsOf(t, special)
	default:
		panic(fmt.Sprintf("shape: no form for type %s", t))
	}
	return s
}

func fieldsOf(t reflect.Type, special Special) []*Field {
	var fields []*Field
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case name == "" && f.Anonymous:
			fields = append(fields, Of(f.Type, special).Fields...)
		case name != "" && name != "-":
			field := &Field{Shape: Of(f.Type, special), Name: name, Doc: f.Tag.Get("doc"), Required: f.Tag.Get("required") != ""}
			field.Switch = f.Tag.Get("switch") != ""
			field.Path = f.Tag.Get("path") != ""
			field.Choices = strings.Fields(f.Tag.Get("choices"))
			fields = append(fields, field)
		}
	}
	return fields
}

// Field finds a field by its name in any letter case, or returns nil.
func (s *Shape) Field(name string) *Field {
	for _, field := range s.Fields {
		if strings.EqualFold(field.Name, name) {
			return field
		}
	}
	return nil
}

// At returns the field at a dotted path, looking through lists. It panics if
// there is none, so paths belong in tables that the tests load.
func (s *Shape) At(path string) *Field {
	var field *Field
	for name := range strings.SplitSeq(path, ".") {
		if s.Kind == List {
			s = s.Elem
		}
		if field = s.Field(name); field == nil {
			panic("shape: no field " + path)
		}
		s = field.Shape
	}
	return field
}

// Walk visits every field below s, parents first, with its dotted path under prefix.
func (s *Shape) Walk(prefix string, visit func(path string, field *Field)) {
	if s.Kind == List {
		s.Elem.Walk(prefix+"[]", visit)
	}
	for _, field := range s.Fields {
		path := strings.TrimPrefix(prefix+"."+field.Name, ".")
		visit(path, field)
		field.Walk(path, visit)
	}
}

// Describe says in a few words what to write.
func (s *Shape) Describe() string {
	switch {
	case len(s.Choices) > 0:
		return "one of " + strings.Join(s.Choices, ", ")
	case s.Path:
		return "an absolute path"
	}
	return [...]string{
		Text:                  "text",
		Bool:                  "true or false",
		Integer:               "a whole number",
		Number:                "a number",
		Duration:              "a duration with its unit, such as 90s or 5m",
		DurationOrNanoseconds: "a duration with its unit, such as 5s",
		Quantity:              "a quantity, such as 256Mi",
		Time:                  "a time, such as 2030-01-31T12:00:00Z",
		List:                  "a list",
		Map:                   "a mapping",
		Object:                "a mapping",
		Args:                  "a mapping of flags, or a list of name and value",
		Sections:              "a mapping of sections, or YAML text",
		Free:                  "a mapping, or YAML text",
	}[s.Kind]
}
