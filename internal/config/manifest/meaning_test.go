package manifest

import (
	"slices"
	"strings"
	"testing"
)

func TestKeepData(t *testing.T) {
	const untouched = "# Source: a.yaml\napiVersion: batch/v1\nkind: Job\nmetadata: {generateName: hook-}\nspec: {script: \"a\\n---\\nb\"}\n"
	got, err := KeepData(untouched + "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a, annotations: {own: kept}}}\n---\n" +
		"{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Namespace, metadata: {name: b}}, {apiVersion: v1, kind: Secret, metadata: {name: c}}]}")
	if err != nil || !strings.Contains(got, untouched) || !strings.Contains(got, "own: kept") {
		t.Fatalf("got %v\n%s", err, got)
	}
	var kept []string
	for _, object := range Readable(got) {
		if strings.Contains(string(object.JSON), `"helm.sh/resource-policy":"keep"`) {
			kept = append(kept, object.Name)
		}
	}
	if !slices.Equal(kept, []string{"a", "b"}) || len(Readable(got)) != 4 {
		t.Errorf("%q are kept of\n%s", kept, got)
	}
}

func TestImages(t *testing.T) {
	const text = `{apiVersion: batch/v1, kind: CronJob, metadata: {name: a, labels: {image: none}}, spec: {jobTemplate: {spec: {template: {spec: {
  initContainers: [{image: "init:1"}], containers: [{image: "main:1", env: [{name: image, value: none}]}], volumes: [{image: {reference: "data:1"}}]}}}}}}
---
{apiVersion: x.io/v1, kind: Widget, metadata: {name: b}, spec: {image: "widget:1"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: c}, stringData: {image: none}}`
	var got []string
	for _, object := range Readable(text) {
		got = append(got, object.Images()...)
	}
	if want := []string{"data:1", "init:1", "main:1", "widget:1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
