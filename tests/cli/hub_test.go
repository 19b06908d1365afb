package cli_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kairos-kubeadm/tests/hubtest"
)

// fleetKubeconfig has a context for each cluster, and no current one.
func fleetKubeconfig(t *testing.T, clusters map[string]*hubtest.Cluster) string {
	var servers, contexts string
	for name, c := range clusters {
		servers += fmt.Sprintf("{name: %q, cluster: {server: %q, certificate-authority-data: %q}},", name, c.URL, base64.StdEncoding.EncodeToString([]byte(c.CA)))
		contexts += fmt.Sprintf("{name: %[1]q, context: {cluster: %[1]q, user: me}},", name)
	}
	file := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf("clusters: [%s]\ncontexts: [%s]\nusers: [{name: me, user: {token: %s}}]\n", servers, contexts, hubtest.Token)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestHubJoinAndLeave(t *testing.T) {
	const (
		secrets = "/api/v1/namespaces/argocd/secrets/cluster-"
		join    = "join --hub-context hub --argocd-namespace argocd --address shop.example.com --label region=north "
		forget  = "leave --hub-context hub --argocd-namespace argocd --name two "
	)
	hub, one := hubtest.New(t, "hub-id"), hubtest.New(t, "one-id")
	file := fleetKubeconfig(t, map[string]*hubtest.Cluster{"hub": hub, "admin@one": one, "two": hubtest.New(t, "two-id")})
	for _, step := range []struct {
		args        string
		code        int
		says, names string
	}{
		{"join --hub-context hub --argocd-namespace argocd --context two", 1, "which is this computer; give --address", ""},
		{join, 1, "no current context", ""},
		{join + "--context admin@one", 0, "as one, at https://shop.example.com:6443", "one"},
		{join + "--context two --name one", 1, "--name one --cluster-id one-id --argocd-namespace argocd", "one"},
		{join + "--context two", 0, "two: Registered", "one two"},
		{"leave --context admin@one --hub-context typo", 1, "admin@one: The hub has no access any more", "one two"},
		{"leave --context typo --context admin@one --hub-context hub", 1, `no context "typo"`, "two"},
		{"leave --context admin@one --hub-context hub", 0, "no access any more", "two"},
		{forget, 1, "the ID two-id", "two"},
		{forget + "--cluster-id two-id", 0, "Deleted the hub's Secret argocd/cluster-two", ""},
	} {
		code, stdout, stderr := run("", slices.Concat([]string{"hub"}, strings.Fields(step.args), []string{"--kubeconfig", file})...)
		names := strings.ReplaceAll(strings.Join(hub.Paths(secrets), " "), secrets, "")
		if out := stdout + stderr; code != step.code || !strings.Contains(out, step.says) || strings.Contains(out, "hush") || names != step.names {
			t.Fatalf("%s: exit code %d, and the hub lists %q\n%s", step.args, code, names, out)
		}
	}
	if left := one.Paths("/serviceaccounts/"); len(left) > 0 {
		t.Errorf("after leaving there is %v", left)
	}
}
