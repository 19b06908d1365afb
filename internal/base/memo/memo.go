// Package memo spares the service from parsing, at every look, files that hardly ever change.
package memo

import "sync"

// most is far above the number of files of one kind on a node.
const most = 512

// Of is parse with a memory of its latest results. They are shared, so callers must not change them.
func Of[T any](parse func([]byte) (T, error)) func([]byte) (T, error) {
	var mu sync.Mutex
	var known map[string]T
	return func(data []byte) (T, error) {
		mu.Lock()
		defer mu.Unlock()
		if value, found := known[string(data)]; found {
			return value, nil
		}
		value, err := parse(data)
		if err == nil {
			if known == nil || len(known) >= most {
				known = map[string]T{}
			}
			known[string(data)] = value
		}
		return value, err
	}
}
