package kube

import (
	"context"
	"net/http"
	"net/url"
)

const fieldManager = "fieldManager"

// Create adds object to the collection at path.
func Create[T any](ctx context.Context, c *Client, path string, object T) (T, error) {
	return write(ctx, c, http.MethodPost, path, object)
}

// Update replaces the object at path. It fails with a conflict if object's resourceVersion is stale.
func Update[T any](ctx context.Context, c *Client, path string, object T) (T, error) {
	return write(ctx, c, http.MethodPut, path, object)
}

// Apply is a server-side apply as manager, which takes over the fields that others have set.
func Apply[T any](ctx context.Context, c *Client, path, manager string, object T) (T, error) {
	return write(ctx, c, http.MethodPatch, path+"?"+url.Values{fieldManager: {manager}, "force": {"true"}}.Encode(), object)
}

// AnnotateAt sets an annotation of the object at path, if it is there.
func (c *Client) AnnotateAt(ctx context.Context, path, key, value string) error {
	return ignore(c.patch(ctx, path, annotations(key, value)), http.StatusNotFound)
}

// Delete removes the object at path, if it is there, and has what it owns collected.
func (c *Client) Delete(ctx context.Context, path string) error {
	return c.delete(ctx, path+"?propagationPolicy=Background")
}

// DeleteLabelled does the same for the objects of a collection that have a label, given as key=value.
func (c *Client) DeleteLabelled(ctx context.Context, collection, label string) error {
	return c.delete(ctx, collection+"?propagationPolicy=Background&labelSelector="+url.QueryEscape(label))
}
