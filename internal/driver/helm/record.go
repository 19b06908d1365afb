package helm

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// RecordName is that of the Secret in which helm keeps a revision.
func RecordName(release string, revision int) string {
	return fmt.Sprintf("sh.helm.release.v1.%s.v%d", release, revision)
}

// MarkFailed changes a revision's status in its Secret, for which helm has no command. All else stays as it is.
func MarkFailed(record *corev1.Secret) error {
	packed, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(record.Data["release"])))
	if err != nil {
		return err
	}
	var revision, info map[string]json.RawMessage
	if err := json.NewDecoder(packed).Decode(&revision); err != nil {
		return err
	}
	if json.Unmarshal(revision["info"], &info) != nil || info == nil || record.Labels == nil {
		return errors.New("helm's record has no status")
	}
	info["status"] = json.RawMessage(`"` + Failed + `"`)
	if revision["info"], err = json.Marshal(info); err != nil {
		return err
	}
	var out bytes.Buffer
	packer := gzip.NewWriter(&out)
	if err := errors.Join(json.NewEncoder(packer).Encode(revision), packer.Close()); err != nil {
		return err
	}
	record.Labels["status"], record.Data["release"] = string(Failed), base64.StdEncoding.AppendEncode(nil, out.Bytes())
	return nil
}
