// Package lossless changes a stored JSON record without erasing the fields that a later release has added to it.
//
// An unknown field stays for as long as the record that holds it does:
//   - behind a pointer, until the pointer is set to another or to nil;
//   - in a list, while an item with the same known fields is there;
//   - in a map, while its key is there;
//   - in a struct, until that is cleared and so left out of the JSON.
//
// Go does not tell a struct that was edited from one that was assigned anew, so callers name the latter with Replaces.
// Types that decode themselves, and maps whose keys are not strings, are not looked into.
package lossless

import (
	"encoding/json"
	"reflect"
)

// Record is a Value together with what its type has no place for. The zero Record is one that was never stored.
type Record[T any] struct {
	Value T
	rest  *rest
}

// Decode reads data into a zero Record.
func (r *Record[T]) Decode(data []byte) error {
	if err := json.Unmarshal(data, &r.Value); err != nil {
		return err
	}
	r.rest = restOf(r.value(), data)
	return nil
}

// Replaces says that the struct at the JSON keys of path, or each one in the map there, is a new one if it has
// changed by the next Encode. It then keeps only what is in the pointers, maps and slices that it took over.
func (r *Record[T]) Replaces(path ...string) {
	at := r.rest
	for _, key := range path {
		if at != nil {
			at = at.parts[key]
		}
	}
	if at != nil {
		at.replaced = true
	}
}

// Encode returns Value with the unknown fields that remain. Without any, that is what json.Marshal returns.
func (r *Record[T]) Encode() ([]byte, error) {
	data, err := json.Marshal(&r.Value)
	if err != nil || r.rest == nil {
		return data, err
	}
	data = r.rest.restore(r.value(), data, false)
	// What was dropped now must not come back in a later Encode.
	r.rest = restOf(r.value(), data)
	return data, nil
}

func (r *Record[T]) value() reflect.Value { return reflect.ValueOf(&r.Value).Elem() }
