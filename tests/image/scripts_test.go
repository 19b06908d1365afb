// Package image_test runs the scripts that build an image, for both architectures, against publishers on loopback.
package image_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config/builtin"
	"kairos-kubeadm/internal/driver/kubeadm"
)

// otherVersions are pinned nowhere.
var otherVersions = []string{"KUBERNETES_VERSION=1.99.1", "CONTAINERD_VERSION=v9.0.0", "RUNC_VERSION=v9.0.0", "CNI_VERSION=v9.0.0", "CRANE_VERSION=v9.0.0", "HELM_VERSION=v9.0.0"}

// fakeCrane saves the name of the image that it is asked to pull.
const fakeCrane = "#!/bin/sh\necho \"$4\" >\"$5\"\n"

// build is a copy of the scripts and the pins, and what its publishers serve.
type build struct {
	t         *testing.T
	dir       string
	published fstest.MapFS
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, elements ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(elements...))
	must(t, err)
	return string(data)
}

func newBuild(t *testing.T) build {
	t.Helper()
	b := build{t: t, dir: t.TempDir(), published: fstest.MapFS{}}
	must(t, os.CopyFS(b.dir+"/scripts/image", os.DirFS("../../scripts/image")))
	must(t, os.CopyFS(b.dir+"/internal/config/builtin", os.DirFS("../../internal/config/builtin")))
	must(t, os.Mkdir(b.dir+"/image", 0o755))
	b.setPins(read(t, "../../image/SHA256SUMS"))
	for arch, cranes := range map[string]string{"amd64": "x86_64", "arm64": "arm64"} {
		for _, program := range []string{"kubeadm", "kubelet", "kubectl"} {
			file := "kubernetes/v1.99.1/bin/linux/" + arch + "/" + program
			b.published[file] = &fstest.MapFile{Data: []byte(arch)}
			b.published[file+".sha256"] = &fstest.MapFile{Data: fmt.Appendf(nil, "%x", sha256.Sum256([]byte(arch)))}
		}
		b.publish("runc/v9.0.0/runc."+arch, "runc/v9.0.0/runc.sha256sum", []byte(arch))
		b.publish("crane/v9.0.0/go-containerregistry_Linux_"+cranes+".tar.gz", "crane/v9.0.0/checksums.txt", b.pack(fakeCrane, "crane"))
		file := "crictl/v1.99.0/crictl-v1.99.0-linux-" + arch + ".tar.gz"
		b.publish(file, file+".sha256", b.pack(arch, "crictl"))
		file = "containerd/v9.0.0/containerd-static-9.0.0-linux-" + arch + ".tar.gz"
		b.publish(file, file+".sha256sum", b.pack(arch, "bin/containerd", "bin/containerd-shim-runc-v2", "bin/ctr"))
		file = "cni/v9.0.0/cni-plugins-linux-" + arch + "-v9.0.0.tgz"
		b.publish(file, file+".sha256", b.pack(arch, "loopback"))
		file = "helm/helm-v9.0.0-linux-" + arch + ".tar.gz"
		b.publish(file, file+".sha256sum", b.pack(arch, "linux-"+arch+"/helm"))
	}
	return b
}

// pack makes an archive whose members all hold the same text.
func (b build) pack(text string, names ...string) []byte {
	members := fstest.MapFS{}
	for _, name := range names {
		members[name] = &fstest.MapFile{Data: []byte(text), Mode: 0o755}
	}
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	writer := tar.NewWriter(compressed)
	must(b.t, errors.Join(writer.AddFS(members), writer.Close(), compressed.Close()))
	return archive.Bytes()
}

// publish serves a file, and adds it to a list of sums.
func (b build) publish(file, sums string, data []byte) {
	b.published[file] = &fstest.MapFile{Data: data}
	if b.published[sums] == nil {
		b.published[sums] = &fstest.MapFile{}
	}
	b.published[sums].Data = fmt.Appendf(b.published[sums].Data, "%x  %s\n", sha256.Sum256(data), path.Base(file))
}

func (b build) pins() string { return read(b.t, b.dir, "image/SHA256SUMS") }

func (b build) setPins(text string) {
	must(b.t, os.WriteFile(b.dir+"/image/SHA256SUMS", []byte(text), 0o644))
}

// run calls a script with only the given settings, and checks whether it passes and what it says.
func (b build) run(command string, settings []string, passes bool, says ...string) {
	b.t.Helper()
	server := httptest.NewServer(http.FileServerFS(b.published))
	defer server.Close()
	cmd := exec.CommandContext(b.t.Context(), "bash", strings.Fields("scripts/image/"+command)...)
	cmd.Dir, cmd.Env = b.dir, append([]string{"PATH=" + os.Getenv("PATH")}, settings...)
	for _, project := range []string{"kubernetes", "crictl", "containerd", "runc", "cni", "crane", "helm"} {
		cmd.Env = append(cmd.Env, strings.ToUpper(project)+"_URL="+strings.Replace(server.URL, "//", "//user:hunter2@", 1)+"/"+project+"/")
	}
	out, err := cmd.CombinedOutput()
	if (err == nil) != passes || strings.Contains(string(out), "hunter2") {
		b.t.Fatalf("%s: %v\n%s", command, err, out)
	}
	for _, want := range says {
		if !strings.Contains(string(out), want) {
			b.t.Errorf("%s does not say %q:\n%s", command, want, out)
		}
	}
}

func on(arch string) []string { return append([]string{"TARGETARCH=" + arch}, otherVersions...) }

func TestTheDefaultVersionsArePinnedForBothArchitectures(t *testing.T) {
	b := newBuild(t)
	b.run("pin.sh", nil, true, "pinned already")
	b.run("pin.sh", []string{"KUBERNETES_VERSION=" + arguments(t, "Dockerfile")["KUBERNETES_VERSION"]}, true, "pinned already")
}

func TestEverySupportedMinorIsPinnedForBothArchitectures(t *testing.T) {
	b := newBuild(t)
	for minor := kubeadm.OldestMinor; minor <= kubeadm.NewestMinor; minor++ {
		found := regexp.MustCompile(fmt.Sprintf(`(?m)^[0-9a-f]{64}  kubernetes/(v1\.%d\.\d+)/`, minor)).FindStringSubmatch(b.pins())
		if found == nil {
			t.Errorf("no release of 1.%d is pinned", minor)
			continue
		}
		b.run("pin.sh", []string{"KUBERNETES_VERSION=" + found[1]}, true, "pinned already")
	}
}

func TestEveryPinIsAWholeSumOfOneFile(t *testing.T) {
	pin, seen := regexp.MustCompile(`^[0-9a-f]{64}  \S+\n$`), map[string]bool{}
	for line := range strings.Lines(read(t, "../../image/SHA256SUMS")) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		sum, file, _ := strings.Cut(line, "  ")
		if !pin.MatchString(line) || seen[sum] || seen[file] {
			t.Errorf("this line is malformed, or repeats a sum or a file: %s", line)
		}
		seen[sum], seen[file] = true, true
	}
}

func TestOtherVersionsAreInstalledOncePinned(t *testing.T) {
	b := newBuild(t)
	b.run("install-kubernetes.sh refused", on("arm64"), false, "no sum for kubernetes/v1.99.1/bin/linux/arm64/kubeadm", "KUBERNETES_VERSION=v1.99.1 scripts/image/pin.sh")

	// As an editor on Windows might leave the file.
	before := strings.ReplaceAll(strings.TrimSpace(b.pins()), "\n", "\r\n")
	b.setPins(before)
	b.run("pin.sh", otherVersions, true)
	if added, kept := strings.CutPrefix(b.pins(), before+"\n"); !kept || strings.Count(added, "\n") != 18 {
		t.Errorf("want the old pins and 18 new ones, got\n%s", b.pins())
	}
	b.run("pin.sh", nil, true, "pinned already")

	for _, arch := range []string{"amd64", "arm64"} {
		b.run("install-kubernetes.sh "+arch, on(arch), true)
		for _, program := range strings.Fields("bin/kubeadm bin/kubelet bin/kubectl bin/crictl bin/containerd bin/ctr bin/runc bin/helm lib/cni/loopback") {
			if got := read(t, b.dir, arch, "usr", program); got != arch {
				t.Errorf("%s of the %s image is for %s", program, arch, got)
			}
		}
	}
}

func TestAChangedDownloadIsRefusedEvenWithItsNewSum(t *testing.T) {
	b := newBuild(t)
	b.run("pin.sh amd64", otherVersions, true)
	delete(b.published, "runc/v9.0.0/runc.sha256sum")
	b.publish("runc/v9.0.0/runc.amd64", "runc/v9.0.0/runc.sha256sum", []byte("changed"))
	b.run("pin.sh amd64", otherVersions, true, "pinned already")
	b.run("install-kubernetes.sh root", on("amd64"), false, "wrong checksum for runc/v9.0.0/runc.amd64")
	if _, err := os.Stat(b.dir + "/root/usr/bin/runc"); err == nil {
		t.Error("the changed runc was installed")
	}
}

func TestAFailedPinChangesNothing(t *testing.T) {
	b := newBuild(t)
	before := b.pins()
	b.published["crane/v9.0.0/checksums.txt"].Data = []byte("<html>Sign in to this network</html>")
	b.run("pin.sh", otherVersions, false, "checksums.txt has no sum for crane/v9.0.0/")
	b.run("pin.sh", []string{"KUBERNETES_VERSION=v1.99.2"}, false, "cannot download", "check KUBERNETES_VERSION and KUBERNETES_URL")
	if b.pins() != before {
		t.Errorf("the pins became\n%s", b.pins())
	}
}

func TestWrongArgumentsAreNamed(t *testing.T) {
	b := newBuild(t)
	b.run("install-kubernetes.sh root", []string{"KUBERNETES_VERSION=1.34"}, false, "KUBERNETES_VERSION is '1.34'")
	b.run("install-kubernetes.sh root", []string{"TARGETARCH=riscv64"}, false, "choose amd64 or arm64")
	b.run("install-content.sh root", []string{"AIR_GAP=true"}, false, "write pull, context or none")
	b.run("install-content.sh root", []string{"AIR_GAP=none", "BUILTIN_IMAGES=yes"}, false, "BUILTIN_IMAGES is 'yes'")
	for _, image := range []string{"registry.test:5000/app", "app@sha256:00"} {
		b.run("install-content.sh root", []string{"AIR_GAP=none", "EXTRA_IMAGES=" + image}, false, "EXTRA_IMAGES has '"+image+"'; name it by a tag")
	}
}

func TestWhichImagesArePulled(t *testing.T) {
	b := newBuild(t)
	b.run("pin.sh amd64", otherVersions, true)
	const ofKubeadm, extra = "k8s.test/etcd:1", "a.test/a:1\nb.test/b:2"
	for i, tt := range []struct {
		settings string
		want     []string
	}{
		{"AIR_GAP=pull", append(builtin.Images(), ofKubeadm)},
		{"AIR_GAP=pull BUILTIN_IMAGES=none", []string{ofKubeadm}},
		{"AIR_GAP=context BUILTIN_IMAGES=pull", builtin.Images()},
		{"AIR_GAP=context", nil},
	} {
		root := fmt.Sprint("root", i)
		must(t, os.CopyFS(filepath.Join(b.dir, root), fstest.MapFS{"usr/bin/kubeadm": {Data: []byte("#!/bin/sh\n[ $1 = version ] && echo v1.34.3 || echo " + ofKubeadm), Mode: 0o755}}))
		b.run("install-content.sh "+root, slices.Concat(on("amd64"), strings.Fields(tt.settings), []string{"EXTRA_IMAGES=" + extra}), true)
		if marker := read(t, filepath.Join(b.dir, root, paths.ImageKubernetes)); marker != "v1.34.3\n" {
			t.Errorf("%s marks the image with %q", tt.settings, marker)
		}
		archives, _ := filepath.Glob(filepath.Join(b.dir, root, "usr/share/kairos-kubeadm/images/*"))
		var got []string
		for _, archive := range archives {
			got = append(got, strings.TrimSpace(read(t, archive)))
		}
		if want := slices.Sorted(slices.Values(append(tt.want, strings.Fields(extra)...))); !slices.Equal(got, want) {
			t.Errorf("%s pulls %q, want %q", tt.settings, got, want)
		}
	}
}

func TestHelmCanBeLeftOut(t *testing.T) {
	b := newBuild(t)
	settings := append(on("amd64"), "HELM_VERSION=none")
	b.run("pin.sh amd64", settings, true)
	b.run("install-kubernetes.sh root", settings, true)
	if _, err := os.Stat(b.dir + "/root/usr/bin/helm"); err == nil {
		t.Error("helm was installed")
	}
}
