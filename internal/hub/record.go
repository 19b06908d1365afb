package hub

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/internal/kube"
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
	return record, err
}

func readRecord(ctx context.Context, member *kube.Client) (stored corev1.ConfigMap, record plan.HubRecord, err error) {
	stored, found, err := find[corev1.ConfigMap](ctx, member, recordPath)
	if !found {
		return stored, record, err
	}
	if err := json.Unmarshal([]byte(stored.Data[recordKey]), &record); err != nil {
		return stored, record, fmt.Errorf("ConfigMap kube-system/%s is damaged; delete it and it is made again: %w", ourName, err)
	}
	_, record.Left = stored.Annotations[leftAnnotation]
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
	stored, record, err := readRecord(ctx, member)
	if err != nil {
		return err
	}
	// Compared in our own encoding, which is the same for the same record.
	before, _ := json.Marshal(record) // It has no value that cannot be encoded.
	wasLeft := record.Left
	change(&record)
	after, _ := json.Marshal(record)
	if string(before) == string(after) && wasLeft == record.Left {
		return nil
	}
	if stored.Data == nil {
		stored.Data = map[string]string{}
	}
	stored.Data[recordKey] = edited(stored.Data[recordKey], before, after)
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

// edited changes only those keys of stored in which before and after differ, so that a newer release's keys stay.
func edited(stored string, before, after []byte) string {
	all, was, is := keysOf([]byte(stored)), keysOf(before), keysOf(after)
	for key := range was {
		if is[key] == nil {
			delete(all, key)
		}
	}
	for key, value := range is {
		if !bytes.Equal(value, was[key]) {
			all[key] = value
		}
	}
	return encode(all)
}

func keysOf(record []byte) (keys map[string]json.RawMessage) {
	if json.Unmarshal(record, &keys) != nil || keys == nil {
		return map[string]json.RawMessage{}
	}
	return keys
}

// find is Get for an object that may be missing.
func find[T any](ctx context.Context, c *kube.Client, path string) (object T, found bool, err error) {
	if object, err = kube.Get[T](ctx, c, path); kube.Is(err, http.StatusNotFound) {
		return object, false, nil
	}
	return object, err == nil, err
}
