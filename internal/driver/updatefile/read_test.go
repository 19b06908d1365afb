package updatefile

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"aead.dev/minisign"

	"kairos-kubeadm/domain"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// keyPair is the same in every run.
func keyPair(seed byte) (public []string, private minisign.PrivateKey) {
	key, private, err := minisign.GenerateKey(rand.NewChaCha8([32]byte{seed}))
	return []string{must(key, err).String()}, private
}

var trusted, signer = keyPair(1)

func imageOf(arch string, minor int, content string) ImageSource {
	return ImageSource{Image{Arch: arch, Version: fmt.Sprint("os-", minor), Kubernetes: domain.Version{Major: 1, Minor: minor}}, strings.NewReader(content)}
}

func smallContents() Contents {
	return Contents{Fleet: "shops", Serial: 7, Created: time.Unix(1.8e9, 0), Configs: strings.NewReader("sealed"), Images: []ImageSource{imageOf("amd64", 34, "an image")}}
}

func written(key minisign.PrivateKey, c Contents) []byte {
	var file bytes.Buffer
	must(Write(&file, key, c))
	return file.Bytes()
}

type tarEntry struct {
	name    string
	content []byte
}

func unpack(file []byte) (entries []tarEntry) {
	for r := tar.NewReader(bytes.NewReader(file)); ; {
		h, err := r.Next()
		if err == io.EOF {
			return entries
		}
		entries = append(entries, tarEntry{must(h, err).Name, must(io.ReadAll(r))})
	}
}

// pack uses our own headers, so that only what a test has changed is wrong.
func pack(entries ...tarEntry) []byte {
	var file bytes.Buffer
	for _, e := range entries {
		must(0, writeMember(&file, e.name, int64(len(e.content)), bytes.NewReader(e.content)))
	}
	return append(file.Bytes(), make([]byte, trailerSize)...)
}

// signedAs has a good signature on any manifest.
func signedAs(manifest []byte, rest ...tarEntry) []byte {
	signature := minisign.SignWithComments(signer, manifest, "update", untrustedComment)
	return pack(append([]tarEntry{{manifestName, manifest}, {signatureName, signature}}, rest...)...)
}

func reasonOf(err error) Reason {
	if refused, ok := errors.AsType[*Refused](err); ok {
		return refused.Reason
	}
	return ""
}

func TestVerifyRefuses(t *testing.T) {
	good := written(signer, smallContents())
	parts := unpack(good)
	manifest, signature, configs, image := parts[0], parts[1], parts[2], parts[3]
	_, stranger := keyPair(2)
	edited := func(old, with string) []byte { return bytes.Replace(manifest.content, []byte(old), []byte(with), 1) }
	byTar := func(entries ...tarEntry) []byte {
		var file bytes.Buffer
		w := tar.NewWriter(&file)
		for _, e := range entries {
			must(0, w.WriteHeader(&tar.Header{Name: e.name, Size: int64(len(e.content)), Mode: 0o600}))
			must(w.Write(e.content))
		}
		return must(file.Bytes(), w.Close())
	}
	for _, tt := range []struct {
		name string
		file []byte
		want Reason
	}{
		{"nothing, if it is put together as it was", pack(parts...), ""},
		{"no signature", pack(manifest, configs, image), Unsigned},
		{"no signature, and packed by tar", byTar(manifest, configs, image), Unsigned},
		{"an empty signature", pack(manifest, tarEntry{signatureName, nil}, configs, image), Changed},
		{"another key", written(stranger, smallContents()), UnknownKey},
		{"a higher serial", pack(tarEntry{manifestName, edited(`"serial": 7`, `"serial": 8`)}, signature, configs, image), Changed},
		{"another image", pack(manifest, signature, configs, tarEntry{image.name, []byte("my image")}), Changed},
		{"its members in another order", pack(manifest, signature, image, configs), Changed},
		{"packed anew by tar", byTar(parts...), Changed},
		{"a name that leads upwards", pack(manifest, signature, configs, tarEntry{"../image-1.tar", image.content}), Changed},
		{"an absolute name", pack(manifest, signature, tarEntry{"/configs.tar", configs.content}, image), Changed},
		{"one more member", pack(manifest, signature, configs, image, tarEntry{"../extra", []byte("x")}), Changed},
		{"one more byte", append(slices.Clone(good), 0), Changed},
		{"a manifest past its limit", signedAs(append(bytes.Repeat([]byte(" "), manifestLimit), manifest.content...), configs, image), Changed},
		{"an empty file", nil, CutShort},
		{"a cloud-config", []byte("#cloud-config\n"), NotAnUpdate},
		{"a signed manifest of another kind", signedAs([]byte(`[{"Config": "config.json"}]`)), NotAnUpdate},
		{"a signed serial of 0", signedAs(edited(`"serial": 7`, `"serial": 0`), configs, image), NotAnUpdate},
		{"a signed size past the limit", signedAs(edited(`"size": 6`, `"size": 9223372036854775807`), configs, image), NotAnUpdate},
		{"a later format", signedAs([]byte(`{"format": 2, "serial": "of another type"}`)), NewerFormat},
		{"nothing, for a key that a later release adds", signedAs(edited(`"serial"`, `"note": "x", "serial"`), configs, image), ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			head, err := Verify(bytes.NewReader(tt.file), trusted)
			if reasonOf(err) != tt.want || (err == nil) != (tt.want == "") || (head.Ref == Ref{}) != (err != nil) {
				t.Errorf("got %+v, %q (%v), want %q", head.Ref, reasonOf(err), err, tt.want)
			}
		})
	}
}

func TestAnyOfTheKeysWillDoAndNoKeyTrustsNothing(t *testing.T) {
	file := written(signer, smallContents())
	other, _ := keyPair(2)
	if _, err := Verify(bytes.NewReader(file), slices.Concat(other, []string{"no key"}, trusted)); err != nil {
		t.Error(err)
	}
	if _, err := Verify(bytes.NewReader(file), nil); reasonOf(err) != UnknownKey || !strings.Contains(err.Error(), KeyID(signer.ID())) {
		t.Errorf("without keys: %v", err)
	}
}

func TestEveryByteCounts(t *testing.T) {
	file := written(signer, smallContents())
	for i := range file {
		if _, err := Verify(bytes.NewReader(file[:i]), trusted); reasonOf(err) != CutShort {
			t.Fatalf("cut at %d of %d: %v", i, len(file), err)
		}
		bit := byte(1) << (i % 8)
		file[i] ^= bit
		if _, err := Verify(bytes.NewReader(file), trusted); reasonOf(err) == "" {
			t.Fatalf("changed at %d: %v", i, err)
		}
		file[i] ^= bit
	}
}

// A file that is refused is not fetched again.
func TestALinkThatDropsIsNoRefusal(t *testing.T) {
	file := written(signer, smallContents())
	for at := 0; at <= len(file); at += block / 2 {
		_, err := Verify(io.MultiReader(bytes.NewReader(file[:at]), iotest.ErrReader(io.ErrUnexpectedEOF)), trusted)
		if !errors.Is(err, io.ErrUnexpectedEOF) || reasonOf(err) != "" {
			t.Errorf("dropped at %d: %v", at, err)
		}
	}
}

func TestWhichMachineTakesAFile(t *testing.T) {
	withImage := must(Write(io.Discard, signer, smallContents())).Manifest
	configsOnly := withImage
	configsOnly.Images = nil
	for _, tt := range []struct {
		manifest    Manifest
		fleet, arch string
		closed      int64
		want        Reason
	}{
		{withImage, "shops", "amd64", 6, ""},
		{withImage, "ships", "amd64", 0, OtherFleet},
		{withImage, "shops", "arm64", 0, OtherArchitecture},
		{configsOnly, "shops", "arm64", 0, ""},
		{withImage, "shops", "amd64", 7, Older},
		{withImage, "shops", "amd64", 8, Older},
	} {
		if err := tt.manifest.Refusal(tt.fleet, tt.arch, tt.closed); reasonOf(err) != tt.want {
			t.Errorf("%+v: %v", tt, err)
		}
	}
}

func TestAnImageThatIsDamagedAfterTheCheckFailsToRead(t *testing.T) {
	file := written(signer, smallContents())
	head := must(Verify(bytes.NewReader(file), trusted))
	for want, damaged := range map[Reason][]byte{
		Changed:  bytes.Replace(file, []byte("an image"), []byte("my image"), 1),
		CutShort: file[:bytes.Index(file, []byte("an image"))+2],
	} {
		if _, err := io.ReadAll(head.OpenImage(bytes.NewReader(damaged), head.Manifest.Images[0])); reasonOf(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	for seed := range byte(100) {
		source := rand.NewChaCha8([32]byte{seed})
		random := rand.New(source)
		c, want := Contents{Fleet: "shops", Serial: 1 + random.Int64N(1<<53), Created: time.Unix(random.Int64N(1<<32), 5)}, map[string]string{}
		minors := 1 + random.IntN(4)
		for _, arch := range []string{"amd64", "arm64"}[random.IntN(2):] {
			for minor := range minors {
				// Around the ends of tar's blocks.
				content := make([]byte, max(1, random.IntN(4)*block+random.IntN(3)-1))
				must(source.Read(content))
				image := imageOf(arch, 33+minor, string(content))
				c.Images, want[arch+image.Version] = append(c.Images, image), string(content)
			}
		}
		if random.IntN(2) == 0 {
			c.Configs = bytes.NewReader(make([]byte, 1+random.IntN(3*block)))
		}
		file := written(signer, c)
		random.Shuffle(len(c.Images), func(i, j int) { c.Images[i], c.Images[j] = c.Images[j], c.Images[i] })
		if !bytes.Equal(written(signer, c), file) {
			t.Fatalf("seed %d: the order of the images changes the file", seed)
		}
		verified, err := Verify(iotest.DataErrReader(iotest.HalfReader(bytes.NewReader(file))), trusted)
		if err != nil || verified.Ref.Size != int64(len(file)) || verified.Ref.Serial != c.Serial {
			t.Fatalf("seed %d: %+v, %v, for %d bytes", seed, verified.Ref, err, len(file))
		}
		// A machine keeps the head as JSON.
		var head Head
		must(0, json.Unmarshal(must(json.Marshal(verified)), &head))
		got := map[string]string{}
		for _, image := range head.Manifest.Images {
			got[image.Arch+image.Version] = string(must(io.ReadAll(head.OpenImage(bytes.NewReader(file), image))))
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: the images differ", seed)
		}
	}
}

type endlessZeros struct{}

func (endlessZeros) ReadAt(b []byte, _ int64) (int, error) {
	clear(b)
	return len(b), nil
}

func TestMemoryDoesNotGrowWithAnImage(t *testing.T) {
	const size, allowed = 32 << 20, 1 << 20
	c := smallContents()
	c.Images[0].Archive = io.NewSectionReader(endlessZeros{}, 0, size)
	file := must(os.Create(t.TempDir() + "/large.update"))
	defer file.Close()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(Write(file, signer, c))
	head := must(Verify(whole(io.NewSectionReader(file, 0, 2*size)), trusted))
	read := must(io.Copy(io.Discard, head.OpenImage(file, head.Manifest.Images[0])))
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > allowed || read != size {
		t.Errorf("allocated %d bytes to write, verify and read %d", used, read)
	}
}

func FuzzVerify(f *testing.F) {
	good := written(signer, smallContents())
	parts := unpack(good)
	f.Add(good)
	f.Add(parts[0].content)
	f.Add(must(io.ReadAll(whole(must(Seal(configOf("harbour", domain.RoleWorker, "till")))))))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := Verify(bytes.NewReader(data), trusted); err == nil && !bytes.Equal(data, good) || err != nil && reasonOf(err) == "" {
			t.Errorf("as a file: %v", err)
		}
		// What lies behind the signature is reached only by signing it.
		file := signedAs(data, parts[2:]...)
		if head, err := Verify(bytes.NewReader(file), trusted); err == nil && head.Ref.Size != int64(len(file)) || err != nil && reasonOf(err) == "" {
			t.Errorf("as a manifest: %+v, %v", head.Ref, err)
		}
		if len(data) > 0 {
			head, r := opened(Contents{Fleet: "shops", Serial: 1, Configs: bytes.NewReader(data)})
			if content, _ := head.CloudConfig(r, machineOf("market", domain.RoleWorker), "till"); content != nil {
				t.Errorf("as cloud-configs: it gives %q to a site that has none", content)
			}
		}
	})
}
