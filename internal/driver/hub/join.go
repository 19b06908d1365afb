package hub

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/version"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/driver/kube"
)

// Request is a registration whose Address is set.
type Request struct {
	domain.Registration
	// Trust is nil for the member's own CA.
	Trust *Trust
	// ByCommand takes the place of the nodes' sections, and takes back `hub leave`.
	ByCommand bool
}

// ErrOvertaken says that the member no longer wants what was asked for.
var ErrOvertaken = errors.New("meanwhile the cluster has left the hub, or been given other settings")

// Fingerprint tells one registration from another. Credentials are no part of it, so control planes may each have their own.
func Fingerprint(server string, r domain.Registration) string {
	// Short, so that it is not taken for a key and hidden.
	return fingerprint.Of([]string{server, encode(r)})[:16]
}

// Join gives the hub an account in the member, and makes the hub's entries
// match the request. It changes nothing until both sides are ready and the name is free.
func (l Link) Join(ctx context.Context, request Request) error {
	server := l.Hub.Server()
	fingerprint, wanted := Fingerprint(server, request.Registration), entriesOf(server, request.Registration)
	c := content{Registration: request.Registration}
	if err := l.patiently(ctx, func(ctx context.Context) error { return l.prepare(ctx, &c, wanted) }); err != nil {
		return err
	}

	var recorded, former []Entry
	var overtaken bool
	if err := updateRecord(ctx, l.Member, func(r *Record) {
		if request.ByCommand {
			r.Left, r.ByCommand = false, true
		} else if overtaken = !r.Follows(fingerprint); overtaken {
			return
		}
		recorded, former = r.Entries, without(r.Entries, wanted)
		r.Complete = r.Complete && r.Settings == fingerprint
		r.Settings, r.Server, r.Name, r.Entries = fingerprint, server, request.Name, slices.Concat(former, wanted)
	}); err != nil {
		return err
	}
	if overtaken {
		return ErrOvertaken
	}

	// Now, since the record has forgotten those entries whose names stay, and the rest of the work may fail.
	l.nameFormerHubs(recorded)
	given, ca, err := l.publish(ctx, c, request.Trust, wanted, former)
	var left bool
	recordErr := updateRecord(ctx, l.Member, func(r *Record) {
		left, overtaken = r.Left, r.Left || r.Settings != fingerprint
		if overtaken {
			// What was just written may have undone the other's work, which is then done again.
			r.Complete, r.Entries = false, slices.Concat(without(wanted, r.Entries), r.Entries)
		} else if err == nil {
			r.Entries = without(r.Entries, former)
			r.Complete, r.Delivered, r.Expires = len(r.Entries) == len(wanted), given.with(ca), given.expires
		}
	})
	switch {
	case left:
		return errors.Join(ErrOvertaken, l.FinishLeaving(ctx))
	case overtaken:
		return ErrOvertaken
	case err != nil:
		return err
	}
	return recordErr
}

func (l Link) nameFormerHubs(recorded []Entry) {
	elsewhere := map[string][]string{}
	for _, entry := range recorded {
		if entry.Server != l.Hub.Server() {
			elsewhere[entry.Server] = append(elsewhere[entry.Server], entry.String())
		}
	}
	for _, server := range slices.Sorted(maps.Keys(elsewhere)) {
		l.Say("The cluster was registered with %s. If that is another hub, its token stops working; delete these there: %s.", server, strings.Join(elsewhere[server], ", "))
	}
}

// prepare reads all that the registration needs on both sides.
func (l Link) prepare(ctx context.Context, c *content, wanted []Entry) (err error) {
	if c.id, err = l.Member.ClusterID(ctx); err != nil {
		return onMember(err)
	}
	running, err := kube.Get[version.Info](ctx, l.Member, "/version")
	if err != nil {
		return onMember(err)
	}
	c.version = running.GitVersion
	if err := checkRole(ctx, l.Member, c.ClusterRole); err != nil {
		return onMember(err)
	}
	for _, entry := range wanted {
		if _, _, err := l.readOwn(ctx, entry, c.id); err != nil {
			return err
		}
	}
	return nil
}

// publish gives the hub a token that works, and returns that with the member's CA.
func (l Link) publish(ctx context.Context, c content, trust *Trust, wanted, former []Entry) (given token, ca []byte, err error) {
	tokens := issuer{member: l.Member, lifetime: c.TokenLifetime}
	if err := l.patiently(ctx, func(ctx context.Context) error {
		account, err := grant(ctx, l.Member, l.Hub.Server(), c.ClusterRole)
		if err == nil {
			given, err = tokens.tokenOf(ctx, account)
		}
		if err == nil {
			ca, err = l.Member.PodsCA(ctx)
		}
		if err == nil && len(ca) == 0 && trust == nil {
			err = errors.New("the ConfigMap kube-system/kube-root-ca.crt has no CA; check kube-controller-manager")
		}
		return onMember(err)
	}); err != nil {
		return given, ca, err
	}
	c.token, c.trust = given.text, *cmp.Or(trust, &Trust{CA: ca})
	if err := l.replaceEntries(ctx, c, wanted, former); err != nil {
		return given, ca, err
	}
	return given, ca, l.patiently(ctx, func(ctx context.Context) error { return onMember(tokens.revokeOtherKind(ctx)) })
}

// replaceEntries makes the new ones before it deletes the former, so the hub never loses the cluster.
func (l Link) replaceEntries(ctx context.Context, c content, wanted, former []Entry) error {
	for _, entry := range wanted {
		if err := l.patiently(ctx, func(ctx context.Context) error { return l.write(ctx, entry, c, former) }); err != nil {
			return err
		}
	}
	for _, entry := range former {
		if entry.Server != l.Hub.Server() {
			// That may be this hub by another name, or one that we have no credentials for.
			_, _ = l.remove(ctx, entry, c.id)
		} else if err := l.patiently(ctx, func(ctx context.Context) error {
			_, err := l.remove(ctx, entry, c.id)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}
