package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/internal/kube"
	"kairos-kubeadm/internal/lossless"
	"kairos-kubeadm/internal/plan"
)

const (
	// ourName is that of all that is kept in the member.
	ourName        = "kairos-kubeadm-hub"
	system         = "/api/v1/namespaces/kube-system"
	recordPath     = system + "/configmaps/" + ourName
	recordKey      = "record.json"
	leftAnnotation = "kairos-kubeadm.io/left"
)

// Record reads what the member has noted. It is zero if it has never registered.
func Record(ctx context.Context, member *kube.Client) (plan.HubRecord, error) {
	_, record, err := readRecord(ctx, member)
	return record.Value, err
}

func readRecord(ctx context.Context, member *kube.Client) (stored corev1.ConfigMap, record lossless.Record[plan.HubRecord], err error) {
	stored, found, err := find[corev1.ConfigMap](ctx, member, recordPath)
	if !found {
		return stored, record, err
	}
	if err := record.Decode([]byte(stored.Data[recordKey])); err != nil {
		return stored, record, fmt.Errorf("ConfigMap kube-system/%s is damaged; delete it and it is made again: %w", ourName, err)
	}
	_, record.Value.Left = stored.Annotations[leftAnnotation]
	return stored, record, nil
}

// Note tells the member of a control plane's section.
func Note(ctx context.Context, member *kube.Client, file plan.HubFile) error {
	return updateRecord(ctx, member, func(r *plan.HubRecord) { r.Note(file) })
}

// updateRecord calls change again if somebody else wrote in between.
func updateRecord(ctx context.Context, member *kube.Client, change func(*plan.HubRecord)) (err error) {
	const tries = 5
	for range tries {
		if err = updateRecordOnce(ctx, member, change); !kube.Is(err, http.StatusConflict) {
			break
		}
	}
	return onMember(err)
}

func updateRecordOnce(ctx context.Context, member *kube.Client, change func(*plan.HubRecord)) error {
	stored, whole, err := readRecord(ctx, member)
	if err != nil {
		return err
	}
	record := &whole.Value
	// Compared in our own encoding, which is the same for the same record.
	before, _ := json.Marshal(record) // It has no value that cannot be encoded.
	wasLeft := record.Left
	change(record)
	after, _ := json.Marshal(record)
	if string(before) == string(after) && wasLeft == record.Left {
		return nil
	}
	if stored.Data == nil {
		stored.Data = map[string]string{}
	}
	encoded, err := whole.Encode()
	if err != nil {
		return err
	}
	stored.Data[recordKey] = string(encoded)
	if delete(stored.Annotations, leftAnnotation); record.Left {
		metav1.SetMetaDataAnnotation(&stored.ObjectMeta, leftAnnotation, "true")
	}
	if stored.ResourceVersion != "" {
		_, err = kube.Update(ctx, member, recordPath, stored)
		return err
	}
	stored.Name = ourName
	_, err = kube.Create(ctx, member, system+"/configmaps", stored)
	return err
}

// find is Get for an object that may be missing.
func find[T any](ctx context.Context, c *kube.Client, path string) (object T, found bool, err error) {
	if object, err = kube.Get[T](ctx, c, path); kube.Is(err, http.StatusNotFound) {
		return object, false, nil
	}
	return object, err == nil, err
}
