package cli_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kairos-kubeadm/tests/golden"
)

func TestRenderStaysTheSame(t *testing.T) {
	const everySection = "testdata/cases/34-every-section.yaml"
	for _, file := range []string{
		"testdata/cases/01-args-map-on-new-kubeadm.yaml", "testdata/cases/09-worker-join-only.yaml", "testdata/cases/11-external-etcd.yaml",
		"testdata/cases/31-pinned-ca-and-old-timeouts.yaml", "testdata/cases/32-anchors-volumes-and-kube-proxy.yaml", everySection,
	} {
		calls := [][]string{{"--kubernetes-version", "1.30.4"}, {"--kubernetes-version", "1.36.3", "--show-secrets"}}
		if file == everySection {
			calls = append(calls, []string{"--kubernetes-version", "1.34.3", "--stages"})
		}
		var all strings.Builder
		for _, flags := range calls {
			code, stdout, _ := run("", slices.Concat([]string{"render"}, flags, []string{file})...)
			fmt.Fprintf(&all, "$ render %s (exit code %d)\n%s\n", strings.Join(flags, " "), code, stdout)
		}
		golden.Compare(t, "render-"+filepath.Base(file)[:2]+".txt", all.String())
	}
}
