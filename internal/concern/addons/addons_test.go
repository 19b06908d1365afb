package addons

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/manifest"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/tests/fakeapi"
	"kairos-kubeadm/tests/kubetest"
)

var kinds = map[string][]string{
	"/api/v1":                               {"Namespace", "ConfigMap", "Secret", "Pod", "PersistentVolumeClaim"},
	"/apis/apiextensions.k8s.io/v1":         {"CustomResourceDefinition"},
	"/apis/admissionregistration.k8s.io/v1": {"ValidatingWebhookConfiguration"},
	"/apis/x.io/v1":                         {"Widget"},
	"/apis/x.io/v2":                         {"Widget"},
}

var recordPath = "/api/v1/namespaces/kube-system/configmaps/" + shared.Name

// cluster lists the writes of add-ons by their object's name. It serves Widgets once it has a CRD, and refuses what has the name "bad".
type cluster struct {
	fakeapi.Server
	t      *testing.T
	client *kube.Client
	writes []string
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t}
	c.client = kubetest.Client(t, c)
	c.serveKinds(false)
	return c
}

func (c *cluster) serveKinds(widgets bool) {
	for group, served := range kinds {
		var list metav1.APIResourceList
		for _, kind := range served {
			list.APIResources = append(list.APIResources, metav1.APIResource{Kind: kind, Name: strings.ToLower(kind) + "s", Namespaced: kind != "Widget"})
		}
		if widgets || !strings.Contains(group, "x.io") {
			fakeapi.Put(&c.Server, group, list)
		}
	}
}

func (c *cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Both versions of a Widget are one object.
	r.URL.Path = strings.Replace(r.URL.Path, "x.io/v2/", "x.io/v1/", 1)
	switch name := path.Base(r.URL.Path); {
	case r.Method == http.MethodPatch && name == "bad":
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusUnprocessableEntity)
		_ = json.NewEncoder(w).Encode(metav1.Status{Message: "refused " + string(body)})
		return
	case r.Method == http.MethodPatch:
		if c.writes = append(c.writes, name); name == "crd" {
			c.serveKinds(true)
		}
	case r.Method == http.MethodDelete && c.Raw(r.URL.Path) != nil:
		c.writes = append(c.writes, "-"+name)
	}
	c.Server.ServeHTTP(w, r)
}

// pass has the node apply a section and a directory, and fails unless exactly these writes follow.
func (c *cluster) pass(n *Node, section domain.Addons, dir, want string) Progress {
	c.t.Helper()
	n.Addons, n.Unreadable = Collect(linux.Disk, section, dir, nil)
	n.Prune, c.writes = section.Prune, nil
	if err := n.Apply(c.t.Context(), c.client); err != nil {
		c.t.Fatal(err)
	}
	if got := strings.Join(c.writes, " "); got != want {
		c.t.Fatalf("wrote %q, want %q", got, want)
	}
	facts, seen, err := n.Observe(c.t.Context(), c.client)
	if n.Seen = seen; err != nil {
		c.t.Fatal(err)
	}
	return facts
}

// objects takes each as "apiVersion kind name".
func objects(list ...string) (text string) {
	for _, object := range list {
		f := strings.Fields(object)
		text += fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, data: hush}\n", f[0], f[1], f[2])
	}
	return text
}

func inline(namesAndTexts ...string) domain.Addons {
	section := domain.Addons{Manifests: map[string]string{}}
	for pair := range slices.Chunk(namesAndTexts, 2) {
		section.Manifests[pair[0]] = pair[1]
	}
	return section
}

func directory(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

const noDirectory = "/nonexistent"

func TestOrderAndOnlyOnce(t *testing.T) {
	c, n := newCluster(t), &Node{}
	section := inline(
		"a", objects("admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration hook", "x.io/v1 Widget widget", "v1 Pod pod"),
		"b", objects("v1 Pod pod2", "v1 Secret secret", "v1 Namespace namespace", "apiextensions.k8s.io/v1 CustomResourceDefinition crd"))
	c.pass(n, section, noDirectory, "namespace crd secret widget pod pod2 hook")
	saves := c.Writes()
	for _, node := range []*Node{n, {}} {
		if facts := c.pass(node, section, noDirectory, ""); len(facts.Applied) != 2 || c.Writes() != saves {
			t.Errorf("got %+v after %d more writes of the record", facts, c.Writes()-saves)
		}
	}
}

func TestFailuresStopNoOtherAndOnlyTheyAreRepeated(t *testing.T) {
	c, n := newCluster(t), &Node{}
	section := inline("broken", "a: b: hush", "refused", objects("v1 Secret bad", "v1 Pod first"), "waits", objects("x.io/v1 Widget widget", "v1 Pod second"))
	facts := c.pass(n, section, noDirectory, "first second")
	if got := fmt.Sprint(facts, c.Get(recordPath)); len(facts.Failed) != 2 || len(facts.Waiting) != 1 || !facts.Unfinished ||
		!strings.Contains(got, "refused: Secret bad") || strings.Contains(got, "hush") {
		t.Fatalf("got %s", got)
	}
	c.serveKinds(true)
	if facts := c.pass(n, section, noDirectory, "widget"); !slices.Equal(facts.Applied, []string{"waits"}) {
		t.Errorf("got %+v", facts)
	}
}

func TestDeletion(t *testing.T) {
	c, n := newCluster(t), &Node{}
	c.serveKinds(true)
	data := objects("v1 Namespace namespace", "apiextensions.k8s.io/v1 CustomResourceDefinition crd", "v1 PersistentVolumeClaim claim")
	c.pass(n, inline("a", objects("v1 Pod forgotten"), "gone", objects("v1 Pod stays")), noDirectory, "forgotten stays")
	c.pass(n, inline("a", data+objects("v1 Pod old", "v1 Pod moved", "x.io/v1 Widget same")), noDirectory, "namespace crd claim old moved same")

	pruning := func(a string) domain.Addons {
		section := inline("a", a, "b", objects("v1 Pod moved"))
		section.Prune = true
		return section
	}
	const respelt = "---\n{apiVersion: x.io/v2, kind: Widget, metadata: {name: same, namespace: ignored}}"
	c.pass(n, pruning(objects("v1 Pod bad")), noDirectory, "moved")
	c.pass(n, pruning("# emptied"), noDirectory, "")
	c.pass(n, pruning(respelt), noDirectory, "same -old")
	c.pass(n, domain.Addons{Remove: []string{"a", "unknown"}}, noDirectory, "-same")
}

func TestOnlyWhatAnAddonCreatedIsDeleted(t *testing.T) {
	c, n := newCluster(t), &Node{}
	for _, name := range []string{"theirs", "bad"} {
		fakeapi.Put(&c.Server, "/api/v1/namespaces/default/pods/"+name, "{}")
	}
	c.pass(n, inline("a", objects("v1 Pod theirs", "v1 Pod bad", "v1 Pod ours")), noDirectory, "theirs ours")
	c.pass(n, inline("a", objects("v1 Pod ours", "v1 Pod theirs")), noDirectory, "ours theirs")
	c.pass(n, domain.Addons{Remove: []string{"a"}}, noDirectory, "-ours")
}

func TestAnObjectThatMayHaveMovedIsNotDeleted(t *testing.T) {
	both, moved := objects("v1 Pod moved", "v1 Pod dropped"), objects("v1 Pod moved")
	removal := domain.Addons{Remove: []string{"old"}}
	start := func() (*cluster, *Node) {
		c, n := newCluster(t), &Node{}
		c.pass(n, inline("old", both), noDirectory, "moved dropped")
		return c, n
	}

	c, n := start()
	if facts := c.pass(n, removal, directory(t, map[string]string{"new.yaml": "a: b: typo"}), ""); !strings.Contains(fmt.Sprint(facts.Waiting), "until the add-on new can be read") {
		t.Errorf("got %+v", facts)
	}
	c.pass(n, removal, directory(t, map[string]string{"new.yaml": moved}), "moved -dropped")

	c, n = start()
	c.pass(n, domain.Addons{Remove: removal.Remove, Directories: []string{noDirectory}}, noDirectory, "")

	c, n = start()
	n.Upgrading = true
	c.pass(n, removal, directory(t, map[string]string{"new.yaml": moved}), "-dropped")
}

func TestAMissingDirectoryUncoversNoOtherFile(t *testing.T) {
	c, n := newCluster(t), &Node{}
	image := directory(t, map[string]string{"a.yaml": objects("v1 Pod image")})
	site := domain.Addons{Prune: true, Directories: []string{directory(t, map[string]string{"a.yaml": objects("v1 Pod site")})}}
	c.pass(n, site, image, "site")
	c.pass(n, domain.Addons{Prune: true, Directories: []string{noDirectory}}, image, "")
	if facts := c.pass(n, site, image, ""); len(facts.Applied) != 1 {
		t.Errorf("got %+v", facts)
	}
}

func TestWhatHasHungGoesLast(t *testing.T) {
	parsed, err := manifest.Parse(objects("v1 ConfigMap hung", "v1 Pod repair"))
	if err != nil {
		t.Fatal(err)
	}
	failed := record{"a": {Problems: []problem{{Object: parsed[0].Ref, Timeouts: 1}, {Object: parsed[1].Ref}}}}
	if items := inOrder([]task{{Addon: Addon{Name: "a"}, objects: parsed}}, failed); len(items) != 2 || items[0].Name != "repair" {
		t.Errorf("got %v", items)
	}
}

func TestAStaleNodeUndoesNothing(t *testing.T) {
	c, first, second := newCluster(t), &Node{}, &Node{}
	one, two := inline("a", objects("v1 Pod one")), inline("a", objects("v1 Pod two"))
	c.pass(first, one, noDirectory, "one")
	c.pass(second, one, noDirectory, "")
	c.pass(first, two, noDirectory, "two")
	if facts := c.pass(second, one, noDirectory, ""); len(facts.Overruled) != 1 {
		t.Errorf("got %+v", facts)
	}
	c.pass(first, one, noDirectory, "one")
	c.pass(second, two, noDirectory, "")
	c.pass(second, inline("a", objects("v1 Pod three")), noDirectory, "three")
}

func TestAnOlderImageUndoesNothing(t *testing.T) {
	c, none := newCluster(t), domain.Addons{}
	image := func(name string) string { return directory(t, map[string]string{"a.yaml": objects("v1 Pod " + name)}) }
	ahead, behind := &Node{Version: domain.Version{Major: 1, Minor: 34}}, &Node{Version: domain.Version{Major: 1, Minor: 33}}
	c.pass(behind, none, image("one"), "one")
	c.pass(ahead, none, image("one"), "")
	ahead.Upgrading = true
	c.pass(ahead, none, image("three"), "")
	ahead.Upgrading = false
	c.pass(ahead, none, image("three"), "three")
	c.pass(behind, none, image("two"), "")
	c.pass(ahead, none, image("one"), "")

	c.pass(ahead, domain.Addons{Remove: []string{"a"}}, image("three"), "-three")
	c.pass(behind, domain.Addons{Remove: []string{"a"}}, image("two"), "")
	c.pass(ahead, none, image("three"), "three")
	c.pass(behind, none, image("two"), "")
}

func TestCollect(t *testing.T) {
	image := directory(t, map[string]string{"a.yaml": "image", "b.yml": "image", "c.json": "image", "d/e.yaml": "image", "README": "", ".x/f.yaml": "", "g.yaml": "", "g.json": ""})
	section := inline("a", "inline")
	section.Directories = []string{directory(t, map[string]string{"b.yaml": "site"}), noDirectory}
	addons, unreadable := Collect(linux.Disk, section, image, nil)
	var got []string
	for _, addon := range addons {
		got = append(got, fmt.Sprint(addon.Name, "=", addon.text, ",", addon.err != nil))
	}
	if want := "a=inline,false b=site,false c=image,false d/e=image,false g=,true"; strings.Join(got, " ") != want || len(unreadable) != 1 {
		t.Errorf("got %v and %v", got, unreadable)
	}
}

func TestFieldsOfALaterReleaseLastAsLongAsTheRevision(t *testing.T) {
	c, n := newCluster(t), &Node{}
	c.pass(n, inline("a", objects("v1 Pod pod"), "b", objects("v1 Pod pod2")), noDirectory, "pod pod2")
	var stored domain.Document
	read := func() {
		stored = nil
		if err := json.Unmarshal([]byte(c.Get(recordPath).Text("data", "record.json")), &stored); err != nil {
			t.Fatal(err)
		}
	}
	read()
	stored.Set("kept", "a", "later")
	stored.Set("outdated", "b", "later")
	encoded, _ := json.Marshal(stored)
	record := c.Get(recordPath)
	record.Set(string(encoded), "data", "record.json")
	fakeapi.Put(&c.Server, recordPath, record)

	c.pass(n, inline("a", objects("v1 Pod pod"), "b", objects("v1 Pod pod3")), noDirectory, "pod3")
	if read(); stored.Text("a", "later") != "kept" || stored.Get("b", "later") != nil {
		t.Errorf("the record is %v", stored)
	}
}
