package shape

import "fmt"

// Schema is the part of JSON Schema, draft 7, that shapes need.
type Schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []any              `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*Schema `json:"properties,omitempty"`
	// Others is false, or the *Schema of the keys beyond Properties.
	Others any     `json:"additionalProperties,omitempty"`
	Items  *Schema `json:"items,omitempty"`
}

const durationPattern = `^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$`

// Schema describes the clean way to write s, which is what an editor should
// steer towards. The checker forgives more, such as letter case.
func (s *Shape) Schema() *Schema {
	switch s.Kind {
	case Bool:
		return &Schema{Type: []string{"boolean"}}
	case Integer:
		return &Schema{Type: []string{"integer"}}
	case Number:
		return &Schema{Type: []string{"number"}}
	case Duration, DurationOrNanoseconds:
		return &Schema{Type: []string{"string", "integer"}, Pattern: durationPattern}
	case List:
		return &Schema{Type: []string{"array"}, Items: s.Elem.Schema()}
	case Map:
		return &Schema{Type: []string{"object"}, Others: s.Elem.Schema()}
	case Args:
		text := new(Shape).Schema()
		return &Schema{Type: []string{"object", "array"}, Others: text, Items: &Schema{
			Type: []string{"object"}, Required: []string{"name"}, Others: false,
			Properties: map[string]*Schema{"name": text, "value": text},
		}}
	case Free:
		return &Schema{Type: []string{"object", "string"}}
	case Object, Sections:
		return s.objectSchema()
	default:
		return s.textSchema()
	}
}

func (s *Shape) textSchema() *Schema {
	if s.Path {
		return &Schema{Type: []string{"string"}, Pattern: "^(/|$)"}
	}
	// A bare number or boolean is read as the text that was typed.
	schema := &Schema{Type: []string{"string", "number", "boolean"}}
	for _, choice := range s.Choices {
		schema.Enum = append(schema.Enum, choice)
	}
	return schema
}

func (s *Shape) objectSchema() *Schema {
	schema := &Schema{Type: []string{"object"}, Properties: map[string]*Schema{}}
	if s.Kind == Sections {
		schema.Type = append(schema.Type, "string")
	}
	if !s.Open {
		schema.Others = false
	}
	for _, field := range s.Fields {
		property := field.Schema()
		property.Description = field.Doc
		if field.Since > 0 {
			property.Description = fmt.Sprintf("Needs Kubernetes 1.%d or later.", field.Since)
		}
		if field.Required {
			schema.Required = append(schema.Required, field.Name)
		} else {
			property.Type = append(property.Type, "null")
		}
		schema.Properties[field.Name] = property
	}
	return schema
}
