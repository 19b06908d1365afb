package addons

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/config/manifest"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/utils/retry"
)

const (
	// establishing is how long an attempt waits for the kinds of the CRDs that it has just applied.
	establishing   = 10 * time.Second
	longestManager = 128
	longestMessage = 400
	// createdMark is on the objects that an add-on has created, and not only changed. No others are ever deleted.
	createdMark = "kairos-kubeadm.io/created-by-addon"
)

var errNotServed = errors.New("the cluster has no such kind yet")

// server is the API during one attempt.
type server struct {
	client *kube.Client
	// resources are what discovery has said, by apiVersion.
	resources map[string][]metav1.APIResource
	// expected has the time until which a kind is waited for, by GroupKind.
	expected map[string]time.Time
}

func newServer(client *kube.Client) *server {
	return &server{client: client, resources: map[string][]metav1.APIResource{}, expected: map[string]time.Time{}}
}

func base(ref manifest.Ref) string {
	if ref.Group() == "" {
		return "/api/" + ref.APIVersion
	}
	return "/apis/" + ref.APIVersion
}

func (s *server) resource(ctx context.Context, ref manifest.Ref) (metav1.APIResource, error) {
	isIt := func(r metav1.APIResource) bool { return r.Kind == ref.Kind && !strings.Contains(r.Name, "/") }
	if !slices.ContainsFunc(s.resources[ref.APIVersion], isIt) {
		list, err := kube.Get[metav1.APIResourceList](ctx, s.client, base(ref))
		if err != nil && !kube.Is(err, http.StatusNotFound) {
			return metav1.APIResource{}, err
		}
		s.resources[ref.APIVersion] = list.APIResources
	}
	if i := slices.IndexFunc(s.resources[ref.APIVersion], isIt); i >= 0 {
		return s.resources[ref.APIVersion][i], nil
	}
	return metav1.APIResource{}, fmt.Errorf("%w in %s", errNotServed, ref.APIVersion)
}

func namespaceOf(ref manifest.Ref) string { return cmp.Or(ref.Namespace, metav1.NamespaceDefault) }

func pathOf(ref manifest.Ref, resource metav1.APIResource) string {
	path := base(ref)
	if resource.Namespaced {
		path += "/namespaces/" + url.PathEscape(namespaceOf(ref))
	}
	return path + "/" + resource.Name + "/" + url.PathEscape(ref.Name)
}

// managerOf gives each add-on a field manager of its own, so that two may share an object.
func managerOf(addon string) string {
	manager := "kairos-kubeadm/" + addon
	return manager[:min(len(manager), longestManager)]
}

func (s *server) apply(ctx context.Context, addon string, object manifest.Object) error {
	resource, err := s.resource(ctx, object.Ref)
	if left := time.Until(s.expected[object.GroupKind()]); err != nil && left > 0 {
		_ = retry.Until(ctx, left, 200*time.Millisecond, func(context.Context) error {
			resource, err = s.resource(ctx, object.Ref)
			return err
		})
	}
	if err != nil {
		return err
	}
	path := pathOf(object.Ref, resource)
	foreign, err := s.isForeign(ctx, path)
	if err != nil {
		return err
	}
	if !foreign {
		object = object.Annotated(createdMark, "true")
	}
	if _, err := kube.Apply(ctx, s.client, path, managerOf(addon), object.JSON); err != nil {
		return err
	}
	var crd struct {
		Spec struct {
			Group string
			Names struct{ Kind string }
		}
	}
	if object.Kind == "CustomResourceDefinition" && json.Unmarshal(object.JSON, &crd) == nil {
		s.expected[crd.Spec.Names.Kind+"."+crd.Spec.Group] = time.Now().Add(establishing)
	}
	return nil
}

// keep marks an object, if it is there, so that no upgrade or rollback of helm's deletes it.
func (s *server) keep(ctx context.Context, ref manifest.Ref) error {
	resource, err := s.resource(ctx, ref)
	if err != nil {
		return err
	}
	return s.client.AnnotateAt(ctx, pathOf(ref, resource), manifest.KeepKey, manifest.KeepValue)
}

// isForeign reports whether there is an object at path that no add-on has created.
func (s *server) isForeign(ctx context.Context, path string) (bool, error) {
	object, err := kube.Get[metav1.PartialObjectMetadata](ctx, s.client, path)
	if kube.Is(err, http.StatusNotFound) {
		return false, nil
	}
	return object.Annotations[createdMark] == "", err
}

// deleteUnless deletes an object that an add-on has created, unless one of kept is the same under another version or spelling.
func (s *server) deleteUnless(ctx context.Context, ref manifest.Ref, kept []manifest.Ref) error {
	resource, err := s.resource(ctx, ref)
	if errors.Is(err, errNotServed) {
		return nil
	} else if err != nil {
		return err
	}
	if slices.ContainsFunc(kept, func(other manifest.Ref) bool {
		return other.GroupKind() == ref.GroupKind() && other.Name == ref.Name && (!resource.Namespaced || namespaceOf(other) == namespaceOf(ref))
	}) {
		return nil
	}
	if foreign, err := s.isForeign(ctx, pathOf(ref, resource)); foreign || err != nil {
		return err
	}
	return s.client.Delete(ctx, pathOf(ref, resource))
}

func describe(ref manifest.Ref, err error) problem {
	p := problem{Object: ref, Message: api.Redact(err.Error())}
	// The API server answers a field that does not fit the schema with 500.
	p.Invalid = kube.Is(err, http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusRequestEntityTooLarge) ||
		strings.Contains(p.Message, "failed to create typed patch object")
	if refusal, ok := errors.AsType[*kube.Error](err); ok && ref.GroupKind() == "Secret" && refusal.Code != http.StatusNotFound {
		// The refusal may quote the Secret.
		p.Message = fmt.Sprintf("the API server answered %d; `kubectl apply --server-side --dry-run=server` shows why", refusal.Code)
	}
	p.Message = shortened(p.Message)
	return p
}

func shortened(message string) string {
	if len(message) > longestMessage {
		message = strings.ToValidUTF8(message[:longestMessage], "") + "…"
	}
	return strings.Join(strings.Fields(message), " ")
}
