package hub

import (
	"context"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/internal/driver/kube"
)

const (
	rbac        = "/apis/rbac.authorization.k8s.io/v1"
	accountPath = system + "/serviceaccounts/" + ourName
	bindingPath = rbac + "/clusterrolebindings/" + ourName

	hubAnnotation = "kairos-kubeadm.io/hub"
)

// HasAccount reports whether the member has a service account for a hub.
func HasAccount(ctx context.Context, member *kube.Client) (bool, error) {
	_, found, err := find[corev1.ServiceAccount](ctx, member, accountPath)
	return found, err
}

func checkRole(ctx context.Context, member *kube.Client, role string) error {
	_, found, err := find[metav1.PartialObjectMetadata](ctx, member, rbac+"/clusterroles/"+role)
	if err == nil && !found {
		return fmt.Errorf("there is no ClusterRole %s; make it, or name another", role)
	}
	return err
}

// grant gives the hub its account and its rights, and returns the account's UID.
func grant(ctx context.Context, member *kube.Client, hub, role string) (uid string, err error) {
	// A token is tied to its account's UID, so a new account locks a former hub out.
	account, err := ensure(ctx, member, accountPath,
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: ourName, Annotations: map[string]string{hubAnnotation: hub}}},
		func(found *corev1.ServiceAccount) bool { return found.Annotations[hubAnnotation] == hub })
	if err != nil {
		return "", err
	}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceSystem, Name: ourName}}
	if _, err := ensure(ctx, member, bindingPath, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: ourName}, Subjects: subjects,
		RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
	}, func(found *rbacv1.ClusterRoleBinding) bool {
		return found.RoleRef.Name == role && slices.Equal(found.Subjects, subjects)
	}); err != nil {
		return "", err
	}
	return string(account.UID), nil
}

// ensure keeps the object at target if it fits, and otherwise replaces it, since what matters in these cannot be edited.
func ensure[T metav1.Object](ctx context.Context, c *kube.Client, target string, wanted T, fits func(T) bool) (T, error) {
	object, found, err := find[T](ctx, c, target)
	if err != nil || found && fits(object) {
		return object, err
	}
	if found {
		if err := c.DeleteUnchanged(ctx, target, metav1.ObjectMeta{UID: object.GetUID(), ResourceVersion: object.GetResourceVersion()}); err != nil {
			return object, err
		}
	}
	return kube.Create(ctx, c, path.Dir(target), wanted)
}

// revoke takes the rights first, which acts at once. The account goes last, as the sign that work is left.
func revoke(ctx context.Context, member *kube.Client) error {
	for _, target := range []string{bindingPath, tokenPath, expiringPath, accountPath} {
		if err := member.Delete(ctx, target); err != nil {
			return onMember(err)
		}
	}
	return nil
}
