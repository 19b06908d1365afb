package manifest

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// HoldsData reports whether deleting the object may take data with it that no manifest brings back.
func (r Ref) HoldsData() bool {
	return slices.Contains([]string{"Namespace", "CustomResourceDefinition.apiextensions.k8s.io", "PersistentVolume", "PersistentVolumeClaim"}, r.GroupKind())
}

// The annotation with which helm leaves an object in the cluster.
const (
	KeepKey   = "helm.sh/resource-policy"
	KeepValue = "keep"
)

const hookPolicy = "helm.sh/hook-delete-policy"

// KeepData marks the objects that hold data, so that helm never deletes them. Other documents stay as they are.
func KeepData(text string) (string, error) {
	var out strings.Builder
	for _, d := range split(text) {
		objects, err := Parse(d.text)
		if err != nil || !slices.ContainsFunc(objects, func(o Object) bool { return o.HoldsData() }) {
			out.WriteString("---\n" + strings.TrimPrefix(d.text, "\n"))
			continue
		}
		for _, object := range objects {
			if object.HoldsData() {
				object = object.Annotated(KeepKey, KeepValue)
				// Unless it has a policy, a hook is deleted before each of its runs, whatever its marks. These kinds do not fail.
				if object.Annotation("helm.sh/hook") != "" && object.Annotation(hookPolicy) == "" {
					object = object.Annotated(hookPolicy, "hook-failed")
				}
			}
			document, err := yaml.JSONToYAML(object.JSON)
			if err != nil {
				return "", err
			}
			out.WriteString("---\n" + string(document))
		}
	}
	return out.String(), nil
}

// chainedPlugins add to whatever CNI there is.
var chainedPlugins = []string{"istio", "kuma", "linkerd", "multus", "sriov", "whereabouts"}

// IsCNI reports whether the object is a DaemonSet that gives each node a CNI's configuration, or Calico's order to its operator for one.
func (o Object) IsCNI() bool {
	if o.GroupKind() == "Installation.operator.tigera.io" {
		return true
	}
	var set struct {
		Spec struct {
			Template struct {
				Spec struct {
					Volumes []struct{ HostPath struct{ Path string } }
				}
			}
		}
	}
	if o.GroupKind() != "DaemonSet.apps" || json.Unmarshal(o.JSON, &set) != nil || IsChainedPlugin(o.Name) {
		return false
	}
	for _, volume := range set.Spec.Template.Spec.Volumes {
		if dir := path.Clean(volume.HostPath.Path); dir == "/etc/cni" || dir == "/etc/cni/net.d" {
			return true
		}
	}
	return false
}

// IsChainedPlugin reports whether a DaemonSet or a file is, by its name, of a plugin that is no CNI by itself.
func IsChainedPlugin(name string) bool {
	return slices.ContainsFunc(chainedPlugins, func(plugin string) bool { return strings.Contains(name, plugin) })
}

// Images are those that the object names: in containers, in volumes, and under the key `image` of a custom resource.
func (o Object) Images() (images []string) {
	if slices.Contains([]string{"ConfigMap", "Secret", "CustomResourceDefinition"}, o.Kind) {
		return nil
	}
	// The shape of a custom resource is not known.
	var walk func(key string, value any)
	walk = func(key string, value any) {
		switch v := value.(type) {
		case string:
			if key == "image" && v != "" {
				images = append(images, v)
			}
		case []any:
			for _, item := range v {
				walk("", item)
			}
		case map[string]any:
			if key == "image" {
				walk(key, v["reference"])
			}
			for field, item := range v {
				if !slices.Contains([]string{"labels", "annotations", "matchLabels", "selector", "nodeSelector"}, field) {
					walk(field, item)
				}
			}
		}
	}
	var decoded any
	_ = json.Unmarshal(o.JSON, &decoded) // Parse has read it.
	walk("", decoded)
	slices.Sort(images)
	return images
}
