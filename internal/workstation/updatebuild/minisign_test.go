//go:build e2e

package updatebuild

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"kairos-kubeadm/tests/lab/cache"
	"kairos-kubeadm/tests/lab/command"
)

// A key with a password takes 1 GiB and some seconds each time that it is opened.
func TestWithDebiansMinisign(t *testing.T) {
	unpacked := must(cache.Dir(t.Context(), "debian-package-minisign", func(dir string) error {
		const script = `cd "$1" && get() { apt-get download -qq minisign libsodium23; } && { get || { apt-get update -qq && get; }; } &&
			for package in ./*.deb; do dpkg-deb --extract "$package" .; done`
		return command.Run(t.Context(), "sh", "-c", script, "sh", dir)
	}))
	run := func(input, program string, args ...string) {
		t.Helper()
		c := exec.CommandContext(t.Context(), program, args...)
		c.Stdin, c.Env = strings.NewReader(input), append(os.Environ(), "LD_LIBRARY_PATH="+strings.Join(must(filepath.Glob(unpacked+"/usr/lib/*-linux-*")), ":"))
		if out, err := c.CombinedOutput(); err != nil {
			t.Fatalf("%s %v: %v\n%s", program, args, err, out)
		}
	}
	minisign := unpacked + "/usr/bin/minisign"
	password := func() (string, error) { return "open sesame", nil }
	inDirectoryWith(t, "os.tar", dockerSave(asItIs, osLayer("v1", "v1.34.3")))

	run("", minisign, "-G", "-W", "-s", "theirs.key", "-p", "theirs.pub")
	run("open sesame\nopen sesame\n", minisign, "-G", "-s", "theirs-locked.key", "-p", "theirs-locked.pub")
	must(NewKey("ours.key", nil))
	must(NewKey("ours-locked.key", password))
	for _, name := range []string{"theirs", "theirs-locked", "ours"} {
		key := must(ReadKey(name+".key", password))
		if PublicKey(key) != must(ReadPublicKey(name+".pub")) {
			t.Errorf("%s: the halves differ", name)
		}
		result := must(Build(t.Context(), Options{Key: key, Fleet: "shops", Serial: 7, Images: []string{"os.tar"}}))
		run("", "tar", "-xf", result.Path)
		run("", minisign, "-V", "-H", "-m", "manifest.json", "-p", name+".pub")
		run("", "cmp", "image-1.tar", "os.tar")
	}
	for _, name := range []string{"ours", "ours-locked"} {
		run("open sesame\n", minisign, "-S", "-m", "os.tar", "-s", name+".key")
		run("", minisign, "-V", "-m", "os.tar", "-p", name+".pub")
	}
	if _, err := ReadKey("theirs-locked.key", func() (string, error) { return "wrong", nil }); err == nil || !strings.Contains(err.Error(), "not the password") {
		t.Errorf("with a wrong password: %v", err)
	}
}
