package render

import (
	"maps"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
)

// Hidden stands where a secret was.
const Hidden = "REDACTED"

// secretKeys are the fields whose whole value is secret, or may well be.
var secretKeys = []string{"token", "tlsBootstrapToken", "certificateKey", "staticPodURLHeader"}

// Redacted returns a copy that is safe to show.
func (d Documents) Redacted() Documents {
	return Documents{
		Init: redacted(d.Init), Join: redacted(d.Join), Cluster: redacted(d.Cluster),
		Kubelet: redacted(d.Kubelet), KubeProxy: redacted(d.KubeProxy),
	}
}

// RedactedContext returns a copy that is safe to show, as is all that derives from it.
func RedactedContext(c domain.ClusterContext) domain.ClusterContext {
	c.Token, c.Backup, c.Update = Hidden, c.Backup.Redacted(), c.Update.Redacted()
	c.Security, c.Addons, c.GitOps, c.Hub = c.Security.Redacted(), c.Addons.Redacted(), c.GitOps.Redacted(), c.Hub.Redacted()
	c.Registries, c.Node.StaticPods = maps.Clone(c.Registries), maps.Clone(c.Node.StaticPods)
	for name, registry := range c.Registries {
		if registry.Password != "" {
			registry.Password = Hidden
			c.Registries[name] = registry
		}
	}
	for name := range c.Node.StaticPods {
		c.Node.StaticPods[name] = Hidden // A pod's env and arguments may hold anything.
	}
	k := c.Kubeadm
	c.Kubeadm = domain.Documents{
		Init: redacted(k.Init), Join: redacted(k.Join), Cluster: redacted(k.Cluster),
		Kubelet: redacted(k.Kubelet), KubeProxy: redacted(k.KubeProxy),
	}
	env := make(map[string]string, len(c.Env))
	for name, value := range c.Env {
		env[name] = Hidden // Nothing tells what another variable holds.
		if strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			env[name] = withoutCredentials(value)
		}
	}
	c.Env = env
	return c
}

// RedactedDocument returns a copy of a kubeadm document that is safe to show.
func RedactedDocument(d domain.Document) domain.Document { return redacted(d) }

func redacted(d domain.Document) domain.Document {
	if d == nil {
		return nil
	}
	clone := d.Clone()
	redact("", map[string]any(clone), false)
	return clone
}

// redact hides the secrets in value, which stands under key, in place where it can.
func redact(key string, value any, secret bool) any {
	switch v := value.(type) {
	case string:
		if secret {
			return Hidden
		}
		if strings.Contains(v, "://") {
			return withoutCredentials(v)
		}
	case []any:
		for i, item := range v {
			v[i] = redact(key, item, secret)
		}
	case map[string]any:
		name, _ := v["name"].(string)
		for field, item := range v {
			hide := secret || slices.Contains(secretKeys, field) ||
				field == "value" && (key == "extraEnvs" || namesSecret(name)) ||
				strings.HasSuffix(key, "xtraArgs") && namesSecret(field)
			v[field] = redact(field, item, hide)
		}
	}
	return value
}

// namesSecret reports whether a flag's name says that its value is a secret.
func namesSecret(flag string) bool {
	return slices.ContainsFunc([]string{"password", "secret", "token", "header"}, func(ending string) bool {
		return strings.HasSuffix(flag, ending)
	})
}

// withoutCredentials hides a URL's user and password, whatever punctuation they hold.
func withoutCredentials(url string) string {
	at := strings.LastIndex(url, "@")
	if at < 0 {
		return url
	}
	if scheme, _, found := strings.Cut(url[:at], "://"); found {
		return scheme + "://" + Hidden + url[at:]
	}
	return Hidden + url[at:]
}
