package lossless

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
)

func decodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// partOf finds what a JSON key stands for in a struct or a map, and the key that it is written under. part is invalid if there is none.
func partOf(v reflect.Value, key string) (name string, part reflect.Value) {
	if v.Kind() == reflect.Map {
		if v.Type().Key().Kind() != reflect.String {
			return "", part
		}
		return key, v.MapIndex(reflect.ValueOf(key).Convert(v.Type().Key()))
	}
	if name, part = field(v, func(name string) bool { return name == key }); part.IsValid() {
		return name, part
	}
	// As encoding/json does.
	return field(v, func(name string) bool { return strings.EqualFold(name, key) })
}

// field looks at a struct's own fields, and then at those of the structs that it embeds.
func field(v reflect.Value, matches func(name string) bool) (string, reflect.Value) {
	var embedded []reflect.Value
	for i := range v.NumField() {
		declared, part := v.Type().Field(i), v.Field(i)
		tag := declared.Tag.Get("json")
		name, _, _ := strings.Cut(tag, ",")
		switch inner := reflect.Indirect(part); {
		case tag == "-":
		case declared.Anonymous && name == "" && inner.Kind() == reflect.Struct:
			embedded = append(embedded, inner)
		case declared.IsExported() && matches(cmp.Or(name, declared.Name)):
			return cmp.Or(name, declared.Name), part
		}
	}
	for _, inner := range embedded {
		if name, part := field(inner, matches); part.IsValid() {
			return name, part
		}
	}
	return "", reflect.Value{}
}
