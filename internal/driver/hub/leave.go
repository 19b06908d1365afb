package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"kairos-kubeadm/domain"
)

// Revoke locks the hub out, and keeps the nodes from registering again. It needs only the member.
func (l Link) Revoke(ctx context.Context) error {
	return l.patiently(ctx, func(ctx context.Context) error {
		// The mark comes first, or a node could mend what is revoked. Without it, revoking is still worth doing.
		marked := updateRecord(ctx, l.Member, func(r *Record) { r.Left, r.Complete, r.ByCommand = true, false, false })
		if err := revoke(ctx, l.Member); err != nil {
			return err
		}
		return marked
	})
}

// Clean deletes the entries of a member that has left. It fails if any may remain. Hub may be nil.
func (l Link) Clean(ctx context.Context) error {
	var remaining []Entry
	err := l.patiently(ctx, func(ctx context.Context) (err error) {
		remaining, err = l.clean(ctx, func(Entry) bool { return true })
		return err
	})
	switch {
	case err != nil || len(remaining) == 0:
		return err
	case l.Hub == nil:
		return fmt.Errorf("they are on the hub at %s", remaining[0].Server)
	}
	return fmt.Errorf("they were made at %s, and %s has none of them", remaining[0].Server, l.Hub.Server())
}

// FinishLeaving does what `hub leave` could not, as far as this hub goes. Hub may be nil.
func (l Link) FinishLeaving(ctx context.Context) error {
	return l.patiently(ctx, func(ctx context.Context) error {
		if _, err := l.leftRecord(ctx); err != nil {
			return err
		}
		if err := revoke(ctx, l.Member); err != nil {
			return err
		}
		_, err := l.clean(ctx, func(e Entry) bool { return e.Server == l.Hub.Server() })
		return err
	})
}

func (l Link) leftRecord(ctx context.Context) (Record, error) {
	record, err := ReadRecord(ctx, l.Member)
	if err == nil && !record.Left {
		return record, ErrOvertaken
	}
	return record, onMember(err)
}

func (l Link) clean(ctx context.Context, concerns func(Entry) bool) (remaining []Entry, err error) {
	record, err := l.leftRecord(ctx)
	if err != nil || l.Hub == nil {
		return record.Entries, err
	}
	id, err := l.Member.ClusterID(ctx)
	if err != nil {
		return nil, onMember(err)
	}
	// A URL under which an entry was made is this hub's if that entry is found here.
	thisHub := []string{l.Hub.Server()}
	for _, entry := range slices.Backward(record.Entries) {
		if !concerns(entry) {
			continue
		}
		removed, err := l.remove(ctx, entry, id)
		if err != nil {
			return nil, err
		}
		if removed {
			thisHub = append(thisHub, entry.Server)
		}
	}
	gone := slices.DeleteFunc(record.Entries, func(e Entry) bool { return !slices.Contains(thisHub, e.Server) })
	err = updateRecord(ctx, l.Member, func(r *Record) {
		// If it has joined again meanwhile, that must be repeated.
		if r.Complete = false; r.Left {
			r.Entries = without(r.Entries, gone)
		}
		remaining = r.Entries
	})
	return remaining, err
}

// Forget deletes the entries of a member that is gone. It needs only the hub, and deletes none unless all are that member's.
func (l Link) Forget(ctx context.Context, r domain.Registration, id string) error {
	entries := entriesOf(l.Hub.Server(), r)
	var found bool
	if err := l.patiently(ctx, func(ctx context.Context) error {
		for _, entry := range entries {
			_, o, err := l.read(ctx, entry)
			if err != nil {
				return err
			}
			if o.exists() && (id == "" || o.owner() != id) {
				return &TakenError{entry, o.owner()}
			}
			found = found || o.exists()
		}
		for _, entry := range slices.Backward(entries) {
			if _, err := l.remove(ctx, entry, id); err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return forgetError(err)
	}
	if !found {
		l.Say("The hub has no entry of that name.")
	}
	return nil
}

func forgetError(err error) error {
	taken, ok := errors.AsType[*TakenError](err)
	switch {
	case !ok:
		return err
	case taken.ClusterID == "":
		return fmt.Errorf("the hub's %s was not made by kairos-kubeadm, so it stays", taken.Entry)
	}
	return fmt.Errorf("the hub's %s belongs to the cluster with the ID %s; if that is the one that is gone, give it as --cluster-id", taken.Entry, taken.ClusterID)
}
