package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"filippo.io/age"

	"kairos-kubeadm/domain"
)

func TestASparesFile(t *testing.T) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	key := identity.String()
	good := "#cloud-config\ncluster:\n  config: |\n    update:\n      keys: [" + updateKey + "]\n      fleet: shops\n      spareKey: " + key + "\n"
	for _, text := range []string{good, "\ufeff" + strings.ReplaceAll(good, "\n", "\r\n")} {
		got := Load("spare.yaml", []byte(text), Options{})
		if want := (&domain.Spare{Keys: []string{updateKey}, Fleet: "shops", SecretKey: key}); !reflect.DeepEqual(got.Spare, want) || got.Cluster != nil || text == good && len(got.Warnings) > 0 {
			t.Errorf("got %+v", got)
		}
	}
	if got := Load("spare.yaml", []byte(good+"    vip: {}\n"), Options{}); got.Spare == nil || !strings.Contains(fmt.Sprint(got.Warnings), "spare.yaml:8: cluster.config.vip: a spare does not use it") {
		t.Errorf("with a section that is not used, got %+v", got)
	}
	for name, tt := range map[string]struct{ text, want string }{
		"a damaged key":  {strings.Replace(good, key, key[:len(key)-1], 1), "spare.yaml:7: cluster.config.update.spareKey: it is not an age private key"},
		"no signing key": {strings.Replace(good, updateKey, "", 1), "spare.yaml:5: cluster.config.update.keys"},
		"no fleet":       {strings.Replace(good, "      fleet: shops\n", "", 1), "fleet"},
		"a role":         {good + "  role: worker\n", "only a spare may hold it"},
	} {
		got := Load("spare.yaml", []byte(tt.text), Options{})
		if said := fmt.Sprint(got.Problems); got.Spare != nil || got.Cluster != nil || !strings.Contains(said, tt.want) || strings.Contains(said, key[16:40]) {
			t.Errorf("%s: got %s", name, said)
		}
	}
}
