package cli_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/rogpeppe/go-internal/testscript"
)

// ageKey is `agekey NAME`: it writes a private key to the file NAME.txt, and sets $NAME to its public one.
func ageKey(ts *testscript.TestScript, _ bool, args []string) {
	key, err := age.GenerateX25519Identity()
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".txt"), []byte("# public key: "+key.Recipient().String()+"\n"+key.String()+"\n"), 0o600))
	ts.Setenv(args[0], key.Recipient().String())
}

// crlf is `crlf FILE...`: it does what git does in a checkout on Windows.
func crlf(ts *testscript.TestScript, _ bool, files []string) {
	for _, file := range files {
		edit(ts, false, []string{file, `\n`, "\r\n"})
	}
}

func TestGitTakesNoSecretOfTheExampleFleet(t *testing.T) {
	example := read(t, repository+"examples/fleet/fleet.yaml")
	key, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("S3_ACCESS_KEY", "from-the-environment")
	t.Setenv("KAIROS_KUBEADM_IDENTITY", key.String())
	for recipients, want := range map[string]string{
		"":                       ".gitignore fleet.yaml sites/harbour/ca-hashes sites/lisbon/ca-hashes sites/market/ca-hashes update.pub",
		key.Recipient().String(): ".gitignore credentials.yaml.age fleet.yaml sites/harbour/ca-hashes sites/harbour/secrets.yaml.age sites/lisbon/ca-hashes sites/lisbon/secrets.yaml.age sites/market/ca-hashes sites/market/secrets.yaml.age update.pub",
	} {
		t.Chdir(t.TempDir())
		_, public, _ := run("", "update", "keygen")
		text := regexp.MustCompile(`RW\w{54}`).ReplaceAllLiteralString(example, strings.TrimSpace(public)) + "recipients: [" + recipients + "]\n"
		if err := os.WriteFile("fleet.yaml", []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, call := range []string{"validate --kubernetes-version 1.34.3 fleet.yaml", "credential fleet.yaml s3-secret", "generate --kubernetes-version 1.34.3 fleet.yaml", "update build fleet.yaml"} {
			if code, _, stderr := run("from-standard-input\n", strings.Fields(call)...); code != 0 || strings.Contains(stderr, "warning") {
				t.Fatalf("%s: exit code %d\n%s", call, code, stderr)
			}
		}
		if err := os.WriteFile("shops-v2.tar", nil, 0o600); err != nil {
			t.Fatal(err)
		}
		files := gitWouldTake(t)
		if strings.Join(files, " ") != want {
			t.Errorf("git would take %v", files)
		}
		for _, file := range append(files, glob(t, "*.update")...) {
			if secret := regexp.MustCompile(`from-the-environment|from-standard-input|PRIVATE KEY|clusterToken|cluster_token`).FindString(read(t, file)); secret != "" {
				t.Errorf("%s shows %s", file, secret)
			}
		}
	}
}

func TestGitTakesNoSigningKeyBeforeThereIsAFleet(t *testing.T) {
	t.Chdir(t.TempDir())
	gitWouldTake(t)
	for _, key := range []string{"update.key", "signing[1]"} {
		if code, _, stderr := run("", "update", "keygen", "--key", key); code != 0 {
			t.Fatal(stderr)
		}
	}
	if files := strings.Join(gitWouldTake(t), " "); files != ".gitignore signing[1].pub update.pub" {
		t.Errorf("git would take %s", files)
	}
}

// gitWouldTake makes the current directory a checkout, if it is none.
func gitWouldTake(t *testing.T) []string {
	t.Helper()
	git := exec.CommandContext(t.Context(), "sh", "-c", "git init --quiet && git ls-files --others --exclude-per-directory=.gitignore")
	git.Env = []string{"PATH=" + os.Getenv("PATH")}
	listed, err := git.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(listed))
}
