package kube

import (
	"context"
	"fmt"
	"net/http"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/internal/lossless"
	"kairos-kubeadm/internal/plan"
)

const (
	recordKey = "record.json"
	rbac      = "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system"
)

// Record reads what the control planes have published. It is zero until they
// have, when a node also lacks the right to read it.
func (c *Client) Record(ctx context.Context) (plan.Record, error) {
	stored, err := c.configMap(ctx, ourName)
	if err != nil {
		return plan.Record{}, ignore(err, http.StatusNotFound, http.StatusForbidden)
	}
	record, err := decodeRecord(stored.Data[recordKey])
	return record.Value, err
}

func decodeRecord(text string) (record lossless.Record[plan.Record], err error) {
	if err := record.Decode([]byte(text)); err != nil {
		return record, fmt.Errorf("ConfigMap kube-system/%s is damaged; delete it and it is made again: %w", ourName, err)
	}
	return record, nil
}

// UpdateRecord changes the record, and keeps the fields of a later release. It fails if another node wrote in between.
func (c *Client) UpdateRecord(ctx context.Context, change func(*plan.Record)) error {
	var record lossless.Record[plan.Record]
	method, path := http.MethodPut, configMaps+"/"+ourName
	stored, err := c.configMap(ctx, ourName)
	if Is(err, http.StatusNotFound) {
		method, path, stored.Name = http.MethodPost, configMaps, ourName
		err = c.letNodesReadRecord(ctx)
	} else if err == nil {
		record, err = decodeRecord(stored.Data[recordKey])
	}
	if err != nil {
		return err
	}
	change(&record.Value)
	encoded, err := record.Encode()
	if err != nil {
		return err
	}
	if stored.Data == nil {
		stored.Data = map[string]string{}
	}
	stored.Data[recordKey] = string(encoded)
	_, err = write(ctx, c, method, path, stored)
	return err
}

// letNodesReadRecord exists because a worker may not read other Nodes, and so cannot tell by itself when its turn has come.
func (c *Client) letNodesReadRecord(ctx context.Context) error {
	meta := metav1.ObjectMeta{Name: ourName}
	_, err := write(ctx, c, http.MethodPost, rbac+"/roles", rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{ourName}, Verbs: []string{"get"},
	}}})
	if err := ignore(err, http.StatusConflict); err != nil {
		return err
	}
	_, err = write(ctx, c, http.MethodPost, rbac+"/rolebindings", rbacv1.RoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: ourName},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "system:nodes"}, {Kind: rbacv1.GroupKind, Name: joinGroup}},
	})
	return ignore(err, http.StatusConflict)
}
