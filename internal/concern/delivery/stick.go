package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/driver/stick"
	"kairos-kubeadm/internal/driver/updatefile"
)

// onStick is one of a stick's files.
type onStick struct {
	path string
	ref  updatefile.Ref
	// err is why it is not taken. genuine says that it is signed for this machine all the same.
	err     error
	genuine bool
}

func (f onStick) problem() error {
	return problem(fmt.Sprintf("%.80q on the stick", filepath.Base(f.path)), f.err)
}

func (n *facts) readStick(ctx context.Context) error {
	var verdict error
	err := stick.With(ctx, n.Machine, func(files []string) error {
		verdict = n.takeNewest(ctx, files)
		return nil
	})
	return cmp.Or(problem("The stick", err), verdict)
}

// takeNewest says nothing of files that are not meant for this machine if one is, since a stick may serve several fleets.
func (n *facts) takeNewest(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return problem("The stick", refuse(updatefile.NotAnUpdate, "no file at its top has a name that ends in %s; copy the update file there", stick.Extension))
	}
	var files []onStick
	for _, path := range paths {
		if file := n.room.shelf().judgeOnStick(path); !errors.Is(file.err, errForSpares) {
			files = append(files, file)
		}
	}
	slices.SortStableFunc(files, func(a, b onStick) int { return cmp.Compare(b.ref.Serial, a.ref.Serial) })
	var foreign, damaged error
	for _, file := range files {
		if file.err == nil && file.ref.Serial > n.Demand.Closed {
			file.err = n.copyFromStick(ctx, file)
		}
		switch {
		case file.err == nil:
			return damaged
		case !file.genuine:
			foreign = cmp.Or(foreign, file.problem())
		case isRefused(file.err):
			damaged = cmp.Or(damaged, file.problem())
		default:
			// It is tried again, so an older file must not take its place.
			return file.problem()
		}
	}
	return cmp.Or(damaged, foreign)
}

func (n *facts) copyFromStick(ctx context.Context, file onStick) error {
	t := transfer{shelf: n.room.shelf, way: api.ByStick, ref: file.ref}
	t.open = func(context.Context, int64) (io.ReadCloser, error) { return n.Disk.Open(file.path) }
	// What is left of an earlier copy may be of a worse stick, and is soon copied again.
	if err := t.shelf().dropParts(api.ByStick, ""); err != nil || t.shelf().holds(file.ref) {
		return err
	}
	err := n.arrived(file.ref, "the stick", t.run(ctx))
	return errors.Join(err, n.Disk.Remove(t.part()))
}

func (s shelf) judgeOnStick(path string) onStick {
	head, size, err := s.headAt(path)
	if err != nil {
		return onStick{path: path, err: err}
	}
	if head.Ref.Serial == s.demand.Closed {
		// The stick that has brought the last update is still in. That is no fault.
		s.demand = updatefile.Demand{Wanted: head.Ref}
	}
	err = s.refusal(head)
	return onStick{path: path, ref: head.Ref, err: cmp.Or(err, checkSize(head.Ref, size)), genuine: err == nil}
}
