package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/kube"
)

const (
	// idAnnotation is the UID of the member's kube-system.
	idAnnotation = "kairos-kubeadm.io/cluster-id"
	// labelsAnnotation lists the labels that are ours to remove.
	labelsAnnotation = "kairos-kubeadm.io/labels"
	argoCDPrefix     = "cluster-"
)

// entriesOf lists a ClusterProfile's token before it, so that no reader finds a profile without one.
func entriesOf(server string, r domain.Registration) (entries []Entry) {
	if r.ArgoCDNamespace != "" {
		entries = append(entries, Entry{Server: server, Kind: ArgoCDSecret, Namespace: r.ArgoCDNamespace, Name: argoCDPrefix + r.Name})
	}
	if r.ProfileNamespace != "" {
		for _, kind := range []EntryKind{TokenSecret, ClusterProfile} {
			entries = append(entries, Entry{Server: server, Kind: kind, Namespace: r.ProfileNamespace, Name: r.Name})
		}
	}
	return entries
}

// TakenError says that an entry on the hub is not this member's.
type TakenError struct {
	Entry Entry
	// ClusterID is the owner's, or empty if the entry was made by other means.
	ClusterID string
}

func (e *TakenError) Error() string {
	if e.ClusterID == "" {
		return fmt.Sprintf("the hub's %s was not made by kairos-kubeadm; choose another name, or delete it there", e.Entry)
	}
	name, flag := e.Entry.Name, "--cluster-profile-namespace"
	if e.Entry.Kind == ArgoCDSecret {
		name, flag = strings.TrimPrefix(name, argoCDPrefix), "--argocd-namespace"
	}
	return fmt.Sprintf("the hub's %s belongs to another cluster; choose another name or, if that cluster is gone, run "+
		"`kairos-kubeadm hub leave --hub-kubeconfig FILE --name %s --cluster-id %s %s %s`", e.Entry, name, e.ClusterID, flag, e.Entry.Namespace)
}

// object is a Secret or a ClusterProfile. Spec and Status stay untyped so that an update keeps what others have put there.
type object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Type      string            `json:"type,omitempty"`
	Immutable bool              `json:"immutable,omitempty"`
	Data      map[string][]byte `json:"data,omitempty"`
	Spec      domain.Document   `json:"spec,omitempty"`
	Status    domain.Document   `json:"status,omitempty"`
}

func (o object) exists() bool { return o.ResourceVersion != "" }

func (o object) owner() string { return o.Annotations[idAnnotation] }

// label replaces the labels that we set before, and no others.
func (o *object) label(labels map[string]string) {
	if o.Labels == nil {
		o.Labels = map[string]string{}
	}
	for key := range strings.SplitSeq(o.Annotations[labelsAnnotation], ",") {
		delete(o.Labels, key)
	}
	maps.Copy(o.Labels, labels)
	metav1.SetMetaDataAnnotation(&o.ObjectMeta, labelsAnnotation, strings.Join(slices.Sorted(maps.Keys(labels)), ","))
}

func encode[T any](value T) string {
	text, _ := json.Marshal(value) // All are plain data.
	return string(text)
}

const profileGroup = "multicluster.x-k8s.io"

// profileVersions agree in all that is written here. The older comes first, as it has fields that the newer would drop.
var profileVersions = []string{profileGroup + "/v1alpha1", profileGroup + "/v1alpha2"}

// place is where an entry is kept. It is zero if the hub does not have that API.
type place struct {
	metav1.TypeMeta
	collection, path string
}

func (l Link) placeOf(ctx context.Context, e Entry) (place, error) {
	at := func(root, version, kind, resource string) place {
		collection := root + version + "/namespaces/" + e.Namespace + "/" + resource
		return place{metav1.TypeMeta{APIVersion: version, Kind: kind}, collection, collection + "/" + e.Name}
	}
	if e.Kind != ClusterProfile {
		return at("/api/", "v1", "Secret", "secrets"), nil
	}
	for _, version := range profileVersions {
		served, _, err := find[metav1.APIResourceList](ctx, l.Hub, "/apis/"+version)
		if err != nil {
			return place{}, err
		}
		// Other APIs share the group.
		if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == "clusterprofiles" }) {
			return at("/apis/", version, "ClusterProfile", "clusterprofiles"), nil
		}
	}
	return place{}, nil
}

// read returns a zero object if there is none.
func (l Link) read(ctx context.Context, e Entry) (at place, found object, err error) {
	if at, err = l.placeOf(ctx, e); at.path != "" {
		found, _, err = find[object](ctx, l.Hub, at.path)
	}
	return at, found, l.onHub(err)
}

// readOwn fails unless the member may write the entry.
func (l Link) readOwn(ctx context.Context, e Entry, id string) (place, object, error) {
	at, found, err := l.read(ctx, e)
	switch {
	case err != nil:
	case at.path == "":
		err = fmt.Errorf("the hub does not serve clusterprofiles.%s; install that CRD there", profileGroup)
	case found.exists() && found.owner() != id:
		err = &TakenError{e, found.owner()}
	}
	return at, found, err
}

// write makes or mends an entry. The server refuses if somebody else has made or changed it since it was read.
func (l Link) write(ctx context.Context, e Entry, c content, former []Entry) error {
	at, o, err := l.readOwn(ctx, e, c.id)
	if err != nil {
		return err
	}
	before := encode(o)
	var old object
	// A profile's status is a second write, which may not have happened yet.
	if !o.exists() || e.Kind == ClusterProfile && len(o.Status) == 0 {
		if old, err = l.predecessor(ctx, e, c.id, former); err != nil {
			return err
		}
	}
	if !o.exists() {
		o = object{TypeMeta: at.TypeMeta, ObjectMeta: metav1.ObjectMeta{Name: e.Name, Labels: old.Labels, Annotations: old.Annotations}, Data: old.Data, Spec: old.Spec}
	}
	c.fill(&o, e.Kind)
	changed := encode(o) != before
	if !o.exists() {
		o, err = kube.Create(ctx, l.Hub, at.collection, o)
	} else if changed {
		o, err = kube.Update(ctx, l.Hub, at.path, o)
	}
	if err == nil && e.Kind == ClusterProfile {
		if before = encode(o); len(o.Status) == 0 {
			o.Status = old.Status
		}
		if c.fillStatus(&o); encode(o) != before {
			changed = true
			_, err = kube.Update(ctx, l.Hub, at.path+"/status", o)
		}
	}
	if err == nil && changed {
		l.Say("Wrote the hub's %s.", e)
	}
	return l.onHub(err)
}

// predecessor is the entry that a renamed one starts from, so that it keeps what others had added. It is zero if there is none.
func (l Link) predecessor(ctx context.Context, e Entry, id string, former []Entry) (object, error) {
	for _, old := range former {
		if old.Kind != e.Kind {
			continue
		}
		_, o, err := l.read(ctx, old)
		if err != nil && old.Server == e.Server {
			return object{}, err
		}
		if o.owner() == id {
			return o, nil
		}
	}
	return object{}, nil
}

// remove deletes an entry if it is this member's, and reports whether it was.
func (l Link) remove(ctx context.Context, e Entry, id string) (bool, error) {
	at, o, err := l.read(ctx, e)
	if err != nil || !o.exists() {
		return false, err
	}
	if o.owner() != id {
		l.Say("The hub's %s is not this cluster's, and stays.", e)
		return false, nil
	}
	if err := l.Hub.DeleteUnchanged(ctx, at.path, o.ObjectMeta); err != nil {
		return false, l.onHub(err)
	}
	l.Say("Deleted the hub's %s.", e)
	return true, nil
}
