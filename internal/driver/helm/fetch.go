package helm

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/url"
	"path"
	"strings"
)

func (h Helm) logins() string { return path.Join(h.Home, "logins.json") }

func (h Helm) repositories() string { return path.Join(h.Home, "repositories.yaml") }

// repository is an entry of helm's repositories.yaml.
type repository struct {
	Name     string `json:"name"`
	URL      string `json:"url"`
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
	CAFile   string `json:"caFile,omitempty"`
	Insecure bool   `json:"insecure_skip_tls_verify,omitempty"`
}

// Fetch returns the path of a release's chart, which it downloads unless it is a file. A download lasts until the next.
func (h Helm) Fetch(ctx context.Context, r Release) (string, error) {
	if r.IsFile() {
		return r.Chart.Chart, nil
	}
	source, err := url.Parse(cmp.Or(r.Repository, r.Chart.Chart))
	if err != nil {
		return "", err
	}
	dir, access := path.Join(h.Home, "download"), h.Registries[strings.ToLower(source.Host)]
	if err := errors.Join(h.Disk.Remove(dir), h.Disk.Remove(h.repositories()), h.Disk.MakeDirs(dir, 0o700)); err != nil {
		return "", err
	}
	name, args := r.Chart.Chart, []string{"--destination=" + dir}
	entry := repository{Name: "source", URL: r.Repository, Username: access.Username, Password: string(access.Password), Insecure: access.Insecure}
	if access.CA != "" {
		entry.CAFile = path.Join(h.Home, "ca.crt")
		args, err = append(args, "--ca-file="+entry.CAFile), h.Disk.Write(entry.CAFile, []byte(access.CA), 0o600)
	}
	if access.Insecure {
		args = append(args, "--insecure-skip-tls-verify")
	}
	if r.Version != "" {
		args = append(args, "--version="+r.Version)
	}
	switch {
	case err != nil:
	case r.Repository != "":
		name = entry.Name + "/" + name
		if err = writeJSON(h, h.repositories(), map[string][]repository{"repositories": {entry}}); err == nil {
			_, err = h.run(ctx, r, "repo", "update")
		}
	case access.Username != "":
		auth := base64.StdEncoding.EncodeToString([]byte(access.Username + ":" + string(access.Password)))
		err = writeJSON(h, h.logins(), map[string]map[string]map[string]string{"auths": {source.Host: {"auth": auth}}})
	}
	if err == nil {
		_, err = h.run(ctx, r, append([]string{"pull", name}, args...)...)
	}
	if files := h.Disk.Glob(dir + "/*"); err == nil && len(files) == 1 {
		return files[0], nil
	}
	return "", cmp.Or(err, errors.New("helm has downloaded no chart"))
}

func writeJSON[T any](h Helm, file string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return h.Disk.Write(file, data, 0o600)
}
