package lossless

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
)

type object = map[string]json.RawMessage

// rest is what a stored value holds beyond its Go type. It is nil where there is nothing.
type rest struct {
	unknown object
	// parts are those of a struct or a map, by key.
	parts map[string]*rest
	// items has one for each of a list, so that equal items keep their order.
	items []*rest

	// known, was and wasZero are the value as it was read, to recognise it by.
	known    []byte
	was      any
	wasZero  bool
	replaced bool
}

// restOf compares stored with v, which was decoded from it.
func restOf(v reflect.Value, stored []byte) (r *rest) {
	switch {
	case decodesItself(v.Type()):
	case v.Kind() == reflect.Pointer && !v.IsNil():
		if r = restOf(v.Elem(), stored); r != nil {
			r.was = v.Interface()
		}
		return r
	case v.Kind() == reflect.Struct || v.Kind() == reflect.Map:
		r = restOfObject(v, stored)
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		r = restOfList(v, stored)
	}
	if r != nil {
		r.known, r.was, r.wasZero = encode(v.Interface()), v.Interface(), v.IsZero()
	}
	return r
}

func restOfObject(v reflect.Value, stored []byte) *rest {
	var fields object
	if json.Unmarshal(stored, &fields) != nil {
		return nil
	}
	r := &rest{unknown: object{}, parts: map[string]*rest{}}
	for key, field := range fields {
		if name, part := partOf(v, key); part.IsValid() {
			if below := restOf(part, field); below != nil {
				r.parts[name] = below
			}
		} else if v.Kind() == reflect.Struct {
			r.unknown[key] = field
		}
	}
	if len(r.unknown)+len(r.parts) == 0 {
		return nil
	}
	return r
}

func restOfList(v reflect.Value, stored []byte) *rest {
	var items []json.RawMessage
	if json.Unmarshal(stored, &items) != nil || len(items) != v.Len() {
		return nil
	}
	r, found := &rest{}, false
	for i, item := range items {
		below := restOf(v.Index(i), item)
		if found = found || below != nil; below == nil {
			below = &rest{known: encode(v.Index(i).Interface())}
		}
		r.items = append(r.items, below)
	}
	if !found {
		return nil
	}
	return r
}

// restore adds the rest to encoded, which is v as it is now, or nil if v is left out of the JSON.
func (r *rest) restore(v reflect.Value, encoded []byte, replaced bool) []byte {
	if len(r.unknown)+len(r.parts)+len(r.items) == 0 {
		return encoded
	}
	if v.Kind() == reflect.Pointer {
		if !r.isSame(v) {
			return encoded
		}
		v = v.Elem()
	}
	if encoded == nil && !r.wasZero {
		return nil
	}
	replaced = (replaced || r.replaced) && !bytes.Equal(encode(v.Interface()), r.known)
	if r.items != nil {
		return r.restoreList(v, encoded)
	}
	fields := object{}
	if encoded != nil && (json.Unmarshal(encoded, &fields) != nil || fields == nil) {
		return encoded
	}
	if !replaced {
		maps.Copy(fields, r.unknown)
	}
	for key, below := range r.parts {
		_, part := partOf(v, key)
		if !part.IsValid() || replaced && v.Kind() == reflect.Struct && !below.isSame(part) {
			continue
		}
		if whole := below.restore(part, fields[key], replaced && v.Kind() == reflect.Map); whole != nil {
			fields[key] = whole
		}
	}
	return encode(fields)
}

// isSame reports whether v is the very pointer, map or slice that was read.
func (r *rest) isSame(v reflect.Value) bool {
	refers := v.Kind() == reflect.Pointer || v.Kind() == reflect.Map || v.Kind() == reflect.Slice
	return refers && v.Pointer() == reflect.ValueOf(r.was).Pointer()
}

func (r *rest) restoreList(v reflect.Value, encoded []byte) []byte {
	var items []json.RawMessage
	if json.Unmarshal(encoded, &items) != nil {
		return encoded
	}
	left := slices.Clone(r.items)
	for i, item := range items {
		if at := slices.IndexFunc(left, func(before *rest) bool { return bytes.Equal(before.known, item) }); at >= 0 {
			items[i] = left[at].restore(v.Index(i), item, false)
			left = slices.Delete(left, at, at+1)
		}
	}
	return encode(items)
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // It is part of a value that was decoded from JSON, or has just been encoded.
	return data
}
