package kube

import (
	"context"
	"fmt"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// each visits a list's items, and holds only one page of them at a time.
func each[T any](ctx context.Context, c *Client, path string, pageSize int, visit func(T) error) error {
	for next := ""; ; {
		page, err := Get[struct {
			Metadata metav1.ListMeta
			Items    []T
		}](ctx, c, fmt.Sprintf("%s?limit=%d&continue=%s", path, pageSize, url.QueryEscape(next)))
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			if err := visit(item); err != nil {
				return err
			}
		}
		if next = page.Metadata.Continue; next == "" {
			return nil
		}
	}
}
