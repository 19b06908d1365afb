package machine

import (
	"errors"
	"io/fs"
)

// Answer is the result of a probe. A probe that failed is Unknown, never No.
type Answer int

// The answers.
const (
	Unknown Answer = iota
	No
	Yes
)

// Known turns a probe that worked into an Answer.
func Known(yes bool) Answer {
	if yes {
		return Yes
	}
	return No
}

// Exists is No only if the file is known to be absent.
func (d Disk) Exists(path string) Answer {
	_, err := d.Stat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Unknown
	}
	return Known(err == nil)
}

// AnyExists is Yes if one of the files is there, else Unknown if one may be.
func (d Disk) AnyExists(paths ...string) Answer {
	answer := No
	for _, path := range paths {
		switch d.Exists(path) {
		case Yes:
			return Yes
		case Unknown:
			answer = Unknown
		case No:
		}
	}
	return answer
}
