package updatefile

import (
	"bytes"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"

	"kairos-kubeadm/domain"
)

func machineOf(site string, role domain.Role) domain.ClusterContext {
	c := domain.ClusterContext{Role: role, Token: domain.Token("token of " + site), Update: &domain.Update{Site: site}}
	if role.IsControlPlane() {
		c.Security.ControlPlaneSecret = domain.Token("secret of " + site)
	}
	return c
}

func configOf(site string, role domain.Role, name string) Config {
	return Config{Cluster: machineOf(site, role), Name: name, Content: []byte("cloud-config for " + site + "/" + name)}
}

func opened(c Contents) (Head, *bytes.Reader) {
	file := bytes.NewReader(written(signer, c))
	return must(Verify(file, trusted)), file
}

func twoSites() Contents {
	return Contents{Fleet: "shops", Serial: 7, Configs: must(Seal(
		configOf("harbour", domain.RoleInit, "cp1"), configOf("harbour", domain.RoleWorker, "till"), configOf("harbour", domain.RoleWorker, ""),
		configOf("market", domain.RoleWorker, ""), configOf("market", domain.RoleWorker, "till"),
	))}
}

func checkWhoReadsWhat(t *testing.T, head Head, file io.ReaderAt) {
	t.Helper()
	misnamed := machineOf("market", domain.RoleWorker)
	misnamed.Update.Site = "harbour"
	withoutSecret := machineOf("harbour", domain.RoleWorker)
	withoutSecret.Role = domain.RoleControlPlane
	for _, tt := range []struct {
		what       string
		own        domain.ClusterContext
		name, want string
		fails      bool
	}{
		{"a control plane", machineOf("harbour", domain.RoleInit), "cp1", "harbour/cp1", false},
		{"a name before its role's", machineOf("harbour", domain.RoleWorker), "till", "harbour/till", false},
		{"a name after its role's", machineOf("market", domain.RoleWorker), "till", "market/till", false},
		{"a worker that is not named", machineOf("harbour", domain.RoleWorker), "scales", "harbour/", false},
		{"a control plane that is not named", machineOf("harbour", domain.RoleControlPlane), "cp2", "", false},
		{"a site that is not in it", machineOf("lisbon", domain.RoleWorker), "till", "", false},
		{"another site under this one's name", misnamed, "till", "", true},
		{"a worker under a control plane's name", machineOf("harbour", domain.RoleWorker), "cp1", "", true},
		{"a control plane with only the token", withoutSecret, "cp1", "", true},
	} {
		got, err := head.CloudConfig(file, tt.own, tt.name)
		if strings.TrimPrefix(string(got), "cloud-config for ") != tt.want || (err != nil) != tt.fails {
			t.Errorf("%s: got %q, %v", tt.what, got, err)
		}
	}
	want := []Site{{"harbour", []string{"cp1", "till", "@worker"}}, {"market", []string{"@worker", "till"}}}
	if got, err := head.Sites(file); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the sites are %v (%v)", got, err)
	}
}

func TestAMachineReadsOnlyWhatItsSecretsOpen(t *testing.T) {
	head, file := opened(twoSites())
	checkWhoReadsWhat(t, head, file)
	for _, secret := range []string{"cloud-config for", "token of", "secret of"} {
		if bytes.Contains(must(io.ReadAll(whole(file))), []byte(secret)) {
			t.Errorf("the file shows %q", secret)
		}
	}
}

func TestNoCloudConfigComesOfAFileThatIsDamagedAfterTheCheck(t *testing.T) {
	file := written(signer, twoSites())
	head := must(Verify(bytes.NewReader(file), trusted))
	// In another site's entry, after the one that is asked for.
	file[bytes.LastIndex(file, []byte("age-encryption"))]++
	if got, err := head.CloudConfig(bytes.NewReader(file), machineOf("harbour", domain.RoleInit), "cp1"); got != nil || reasonOf(err) != Changed {
		t.Errorf("got %q, %v", got, err)
	}
}

// The sample is twoSites with two images. It is never written anew: sticks in drawers have this format.
func TestFormat1StaysReadable(t *testing.T) {
	file := bytes.NewReader(must(os.ReadFile("testdata/format-1.update")))
	head, err := Verify(file, []string{"RWQHNEbO6JcQ+i2t66Y8jqA6iglM+/cf9SK9to/kWF5ZOKQuzBizIkt0"})
	if want := (Ref{Serial: 7, ID: "sha256:921d4e6e2bbdbea5590b1eced10f4f3b4b2094662ae87b62c775695b5b09b47f", Size: file.Size()}); err != nil || head.Ref != want {
		t.Fatalf("got %+v, %v", head.Ref, err)
	}
	if err := head.Manifest.Refusal("shops", "amd64", 6); err != nil {
		t.Error(err)
	}
	var images []string
	for _, image := range head.Manifest.ImagesFor("amd64") {
		images = append(images, image.String()+": "+string(must(io.ReadAll(head.OpenImage(file, image)))))
	}
	if got := strings.Join(images, ", "); got != "os-34 (Kubernetes v1.34.0): first, os-35 (Kubernetes v1.35.0): second" {
		t.Error(got)
	}
	checkWhoReadsWhat(t, head, file)
}
