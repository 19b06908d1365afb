package hub

import (
	"context"
	"net/http"

	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/store"
)

const (
	// ourName is that of all that is kept in the member.
	ourName        = "kairos-kubeadm-hub"
	system         = "/api/v1/namespaces/kube-system"
	leftAnnotation = "kairos-kubeadm.io/left"
)

var ledger = store.Ledger[Record]{Name: ourName}

// ReadRecord reads what the member has noted. It is zero if it has never registered.
func ReadRecord(ctx context.Context, member *kube.Client) (Record, error) {
	page, err := openRecord(ctx, member)
	return page.Value, err
}

func openRecord(ctx context.Context, member *kube.Client) (*store.Page[Record], error) {
	page, err := ledger.Open(ctx, member)
	_, page.Value.Left = page.Annotations[leftAnnotation]
	return page, err
}

// Note tells the member of a control plane's section.
func Note(ctx context.Context, member *kube.Client, file File) error {
	return updateRecord(ctx, member, func(r *Record) { r.Note(file) })
}

// updateRecord calls change again if somebody else wrote in between.
func updateRecord(ctx context.Context, member *kube.Client, change func(*Record)) (err error) {
	const tries = 5
	for range tries {
		if err = updateRecordOnce(ctx, member, change); !kube.Is(err, http.StatusConflict) {
			break
		}
	}
	return onMember(err)
}

func updateRecordOnce(ctx context.Context, member *kube.Client, change func(*Record)) error {
	page, err := openRecord(ctx, member)
	if err != nil {
		return err
	}
	wasLeft := page.Value.Left
	if change(&page.Value); !page.Value.Left {
		delete(page.Annotations, leftAnnotation)
	} else if !wasLeft {
		page.Annotations[leftAnnotation] = "true"
	}
	return page.Save(ctx)
}

// find is Get for an object that may be missing.
func find[T any](ctx context.Context, c *kube.Client, path string) (object T, found bool, err error) {
	if object, err = kube.Get[T](ctx, c, path); kube.Is(err, http.StatusNotFound) {
		return object, false, nil
	}
	return object, err == nil, err
}
