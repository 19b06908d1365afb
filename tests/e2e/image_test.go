//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"kairos-kubeadm/tests/lab"
	"kairos-kubeadm/tests/lab/cache"
	"kairos-kubeadm/tests/lab/image"
)

// imageBuilder runs the Dockerfile with buildah, on base images made here and with servers on loopback.
type imageBuilder struct {
	workshop
	// context is a copy of the checkout; downloads is what the server serves; archives are the lab's container images.
	context, downloads, archives string
	// builtin is a layer with the archives of the built-in add-ons.
	builtin       string
	crane, server string
	// urls are the build arguments that name the server.
	urls, flags []string
}

func newImageBuilder(t *testing.T) imageBuilder {
	t.Helper()
	b := imageBuilder{workshop: newWorkshop(t)}
	b.must(lab.Need(b.ctx, t.Logf, map[string]string{"buildah": "buildah", "mmdebstrap": "mmdebstrap"}))
	kubernetes, debian, err := image.Parts(b.ctx, current)
	b.must(err)
	programs, err := image.Runtime(b.ctx)
	b.must(err)
	b.crane, err = image.Crane(b.ctx)
	b.must(err)
	helm, err := image.Helm(b.ctx)
	b.must(err)
	b.builtin, err = image.BuiltinLayer(b.ctx)
	b.must(err)

	// In the cache's file system, files can be linked and overlays mounted.
	root, err := cache.Root()
	b.must(err)
	dir, err := os.MkdirTemp(root, "image-build")
	b.must(err)
	t.Cleanup(func() {
		// The storage is named here, so that no order of cleanups can reach the user's own containers.
		_ = exec.Command("buildah", "--root", dir+"/storage", "--runroot", dir+"/run", "--storage-driver", "overlay",
			"--storage-opt", "overlay.skip_mount_home=true", "rm", "--all").Run() // The removal below reports what is left.
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	b.context, b.downloads, b.archives = b.copyCheckout(dir+"/context"), dir+"/downloads", filepath.Join(kubernetes, image.Archives)
	b.sh(dir, `mkdir downloads tmp; printf '[storage]\ndriver = "overlay"\ngraphroot = "%s/storage"\nrunroot = "%s/run"\n[storage.options.overlay]\nskip_mount_home = "true"\n' "$PWD" "$PWD" >storage.conf`)
	t.Setenv("CONTAINERS_STORAGE_CONF", dir+"/storage.conf")
	t.Setenv("BUILDAH_ISOLATION", "chroot")

	server := httptest.NewServer(http.FileServer(http.Dir(b.downloads)))
	t.Cleanup(server.Close)
	b.server = server.URL
	scripts := filepath.Join(b.checkout, "tests/e2e/testdata/image")
	b.sh(b.downloads, `"$@"`, scripts+"/publish.sh", kubernetes, debian, b.crane, current, runtime.GOARCH, programs, image.ContainerdVersion, image.RuncVersion, helm)
	b.sh(dir, `TMPDIR=$PWD/tmp "$@"`, scripts+"/bases.sh", debian, server.URL+"/apt")

	goDirs := strings.Split(b.sh(b.checkout, "go env GOROOT GOMODCACHE GOCACHE"), "\n")
	b.flags = []string{"--pull-never", "--http-proxy=false", "--volume", goDirs[0] + ":/host/go:ro", "--volume", goDirs[1] + ":/host/modules:ro", "--volume", goDirs[2] + ":/host/cache"}
	args := []string{"BASE_IMAGE=lab/base", "GO_IMAGE=lab/go", "KAIROS_INIT_IMAGE=lab/kairos-init", "GOPROXY=off", "VERSION=" + releaseVersion, "COMMIT=" + releaseCommit}
	for _, part := range []string{"kubernetes", "containerd", "runc", "cni", "crictl", "crane", "helm"} {
		b.urls = append(b.urls, strings.ToUpper(part)+"_URL="+server.URL+"/"+part)
	}
	b.flags = append(b.flags, buildArgs(append(args, b.urls...))...)
	return b
}

func buildArgs(args []string) (flags []string) {
	for _, arg := range args {
		flags = append(flags, "--build-arg="+arg)
	}
	return flags
}

func (b imageBuilder) build(target string, args ...string) (string, error) {
	defer func(start time.Time) {
		b.t.Logf("the build of %s took %s", target, time.Since(start).Round(time.Second))
	}(time.Now())
	flags := append(append(buildArgs(args), b.flags...), "--target", target, "--tag", "lab/"+target, ".")
	return b.try(b.context, `TMPDIR=$PWD/../tmp buildah build "$@"`, flags...)
}

// mount builds a target and returns its root directory.
func (b imageBuilder) mount(target string, args ...string) (root, log string) {
	b.t.Helper()
	log, err := b.build(target, args...)
	b.must(err)
	return b.sh(b.context, `buildah mount "$(buildah from --pull-never "lab/$1")"`, target), log
}

func (b imageBuilder) checkFails(why string, args []string, wants ...string) {
	b.t.Helper()
	log, err := b.build("image", args...)
	b.equal("the build passed with "+why, err == nil, false)
	b.contains("the build with "+why, log, wants...)
}

// serveRegistry returns the address of an empty registry.
func (b imageBuilder) serveRegistry() string {
	b.t.Helper()
	serve := exec.CommandContext(b.ctx, b.crane, "registry", "serve", "--address", "127.0.0.1:0")
	said, err := serve.StderrPipe()
	b.must(err)
	b.must(serve.Start())
	b.t.Cleanup(func() { _ = serve.Wait() })
	lines := bufio.NewScanner(said)
	lines.Scan()
	_, port, ok := strings.Cut(lines.Text(), "serving on port ")
	b.equal("the registry started: "+lines.Text(), ok, true)
	go func() {
		for lines.Scan() {
			continue
		}
	}()
	return "127.0.0.1:" + port
}

// TestImage builds both targets of the Dockerfile, and boots a node from the result. kairos-init is a stand-in.
func TestImage(t *testing.T) {
	b := newImageBuilder(t)
	provider, _ := b.mount("provider")
	b.equal("the provider's files", b.sh(provider, "find . ! -type d -printf '%p %y %m\n' | sort"),
		"./system/providers/agent-provider-kubeadm f 755\n./usr/bin/kairos-kubeadm l 777")
	b.sh(provider, `tar -xzOf "$1" kairos-kubeadm | cmp - usr/bin/kairos-kubeadm`, b.dist(b.checkout))

	// The lab's programs are not the published ones, so the build needs other pins.
	b.sh(b.context, ": >image/SHA256SUMS")
	b.checkFails("no pins", nil, "image/SHA256SUMS has no sum for kubernetes/v"+current, "scripts/image/pin.sh")
	b.sh(b.context, `env "$@" scripts/image/pin.sh `+runtime.GOARCH, b.urls...)

	b.checkFails("no archives", []string{"AIR_GAP=context", "BUILTIN_IMAGES=context"},
		"fail  images    no archive holds registry.k8s.io/kube-apiserver:v"+current, "fail  builtin   no archive holds ghcr.io/flannel-io/flannel")

	// kubeadm's images come from the context, and a further one is pulled.
	registry := b.serveRegistry()
	workload := registry + "/team/app:1"
	b.sh(b.context, `mkdir image/archives image/addons; echo '{apiVersion: v1, kind: Namespace, metadata: {name: from-the-image}}' >image/addons/default.yaml
		"$1" push "$2"/lab.test_busybox_1.tar "$3/team/app:1"
		ln "$2"/registry.k8s.io_* "$4"/* image/archives; mkdir image/charts; echo chart >image/charts/shop.tgz`, b.crane, b.archives, registry, filepath.Join(b.builtin, image.Archives))
	root, log := b.mount("image", "AIR_GAP=context", "BUILTIN_IMAGES=context", "EXTRA_IMAGES="+workload, "IMAGE_VERSION=v1.2.3")
	b.contains("the build", log, "ok    provider", "ok    programs", "ok    platform", "ok    versions  Kubernetes v"+current, "ok    cni", "ok    images", "ok    paths", "ok    builtin")
	b.equal("calls of kairos-init", b.sh(root, "cat etc/kairos-init.calls"), "--version v1.2.3 -m generic -t false\nvalidate")
	b.sh(root, `test -x usr/sbin/keepalived; test -x usr/bin/crictl; test -x usr/bin/helm; test -f usr/share/kairos-kubeadm/charts/shop.tgz
		 test -f usr/share/kairos-kubeadm/addons/default.yaml; test ! -s run/kairos-init`)
	const kept = "find opt usr/local usr/libexec etc/cni etc/kubernetes etc/systemd root home ! -type d 2>/dev/null | sort"
	base := b.sh(b.context, `buildah mount "$(buildah from --pull-never lab/base)"`)
	b.equal("files where Kairos hides or persists them", b.sh(root, kept), b.sh(base, kept))

	b.checkPullsKubeadmImages(root, registry)
	// A node mounts two overlays over its image, and the kernel allows no third.
	b.sh(b.context, `cp -a "$1" ../root`, root)
	bootImage(t, filepath.Join(b.context, "../root"), workload)
}

// checkPullsKubeadmImages runs the script alone, with a small image under each of kubeadm's names.
func (b imageBuilder) checkPullsKubeadmImages(built, registry string) {
	b.t.Helper()
	const script = `root=$PWD/../pulled; mkdir -p "$root/usr/bin"; ln -s "$1/usr/bin/kubeadm" "$root/usr/bin"; rm -r image/archives
		names=$("$1/usr/bin/kubeadm" config images list --kubernetes-version "$5" --image-repository "$2/k8s" 2>/dev/null)
		for name in $names; do "$3" copy "$2/team/app:1" "$name" 2>/dev/null; done
		AIR_GAP=pull BUILTIN_IMAGES=none IMAGE_REPOSITORY=$2/k8s CRANE_URL=$4 scripts/image/install-content.sh "$root" >/dev/null
		diff <(sort <<<"$names") <(for archive in "$root"/usr/share/kairos-kubeadm/images/*; do tar -xOf "$archive" manifest.json | grep -o "$2[^\"]*"; done | sort)
		wc -l <<<"$names"`
	b.contains("the pulled images", b.sh(b.context, script, built, registry, b.crane, b.server+"/crane", current), "7")
}

// labRuntime is the lab's containerd config, but with the usual directory of CNI plugins.
const labRuntime = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
restrict_oom_score_adj = true
disable_hugetlb_controller = true
cni = {bin_dir = "/opt/cni/bin"}
`

func bootImage(t *testing.T, root, workload string) {
	c := newCluster(t, firstNode)
	n := c.add("cp1", roleInit, current)
	files := fstest.MapFS{"etc/containerd/config.toml": {Data: []byte(labRuntime)}}
	n.Image.Root, n.Image.Files = root, files
	c.powerOn(n)
	c.settle(n)

	// A pod of the pulled image gets its address from the image's plugins, and writes over one as a CNI add-on does.
	n.write("/run/installer.yaml", fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: installer}, spec: {
  restartPolicy: Never, tolerations: [{operator: Exists}], volumes: [{name: bin, hostPath: {path: /opt/cni/bin}}],
  containers: [{name: install, image: %q, imagePullPolicy: Never, volumeMounts: [{name: bin, mountPath: /host}],
    args: [sh, -ec, "echo add-on >/host/portmap; echo add-on >/host/own"]}]}}`, workload))
	c.wait("the installer is created", short, n.succeeds("kubectl apply -f /run/installer.yaml"))
	c.wait("the installer has run", short, n.succeeds("kubectl get pod installer -o jsonpath={.status.phase} | grep -x Succeeded"))

	files["usr/lib/cni/portmap"] = &fstest.MapFile{Data: []byte("next\n")}
	files["usr/lib/cni/host-local"] = &fstest.MapFile{Data: []byte("next\n")}
	c.reboot(n)
	c.wait("containerd runs", short, n.succeeds("systemctl is-active containerd"))
	c.equal("the plugins after an image change", n.sh("cd /opt/cni/bin; grep . host-local own portmap"), "host-local:next\nown:add-on\nportmap:add-on")
}
