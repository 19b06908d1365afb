package kube

import (
	"context"
	"net/http"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	clusterRoleBindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"

	// KubeletClient is the user that kubeadm's API servers reach the kubelets as.
	KubeletClient        = "kube-apiserver-kubelet-client"
	kubeletClientBinding = "kubeadm:apiserver-kubelet-client"
)

// LacksKubeletClientBinding reports whether the binding is missing that KubeletClient needs when it is in no group.
func (c *Client) LacksKubeletClientBinding(ctx context.Context) (bool, error) {
	err := c.Check(ctx, clusterRoleBindings+"/"+kubeletClientBinding)
	return Is(err, http.StatusNotFound), ignore(err, http.StatusNotFound)
}

// BindKubeletClient makes that binding, as kubeadm does.
func (c *Client) BindKubeletClient(ctx context.Context) error {
	return c.bind(ctx, kubeletClientBinding, "system:kubelet-api-admin", rbacv1.Subject{Kind: rbacv1.UserKind, Name: KubeletClient})
}

// BindClusterAdmins gives admin.conf its rights, under the name that kubeadm uses.
func (c *Client) BindClusterAdmins(ctx context.Context) error {
	const admins = "kubeadm:cluster-admins"
	return c.bind(ctx, admins, "cluster-admin", rbacv1.Subject{Kind: rbacv1.GroupKind, Name: admins})
}

func (c *Client) bind(ctx context.Context, name, role string, subject rbacv1.Subject) error {
	_, err := write(ctx, c, http.MethodPost, clusterRoleBindings, rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{subject},
	})
	return ignore(err, http.StatusConflict)
}

// LetNodesRead lets every node, and every machine that joins, read a ConfigMap of kube-system.
func (c *Client) LetNodesRead(ctx context.Context, name string) error {
	rule := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{name}, Verbs: []string{"get"}}
	return c.grant(ctx, metav1.NamespaceSystem, name, rule, "system:nodes", joinGroup)
}

// joinEvents names the role with which a machine that has only the token says why it has not joined. A node may do as much.
const joinEvents = "kairos-kubeadm-join-events"

// LetJoinersReport makes that role and its binding.
func (c *Client) LetJoinersReport(ctx context.Context) error {
	rule := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"create"}}
	return c.grant(ctx, metav1.NamespaceDefault, joinEvents, rule, joinGroup)
}

// JoinersMayReport reports whether they are there.
func (c *Client) JoinersMayReport(ctx context.Context) (bool, error) {
	err := c.Check(ctx, namespacedRBAC+metav1.NamespaceDefault+"/rolebindings/"+joinEvents)
	return err == nil, ignore(err, http.StatusNotFound)
}

const namespacedRBAC = "/apis/rbac.authorization.k8s.io/v1/namespaces/"

// grant makes a role and its binding, and leaves those alone that are there.
func (c *Client) grant(ctx context.Context, namespace, name string, rule rbacv1.PolicyRule, groups ...string) error {
	meta := metav1.ObjectMeta{Name: name}
	_, err := Create(ctx, c, namespacedRBAC+namespace+"/roles", rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule}})
	if err := ignore(err, http.StatusConflict); err != nil {
		return err
	}
	binding := rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name}}
	for _, group := range groups {
		binding.Subjects = append(binding.Subjects, rbacv1.Subject{Kind: rbacv1.GroupKind, Name: group})
	}
	_, err = Create(ctx, c, namespacedRBAC+namespace+"/rolebindings", binding)
	return ignore(err, http.StatusConflict)
}
