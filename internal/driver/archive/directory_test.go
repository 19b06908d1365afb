package archive

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/internal/machine/linux"
)

func filesIn(d Directory) (names []string) {
	for _, file := range must(os.ReadDir(d.Dir)) {
		names = append(names, file.Name())
	}
	return names
}

func namesOf(entries []Entry) (names []string) {
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names
}

func TestRetentionIgnoresTheClockAndOtherClusters(t *testing.T) {
	d := Directory{linux.Disk, filepath.Join(t.TempDir(), "backups")}
	lost := must(d.Take(sampleJob(t, otherCluster, noon))).Name
	check(t, os.WriteFile(d.Path("mine.tar.gz"), nil, 0o600))
	var taken []string
	for _, years := range []int{0, 50, 50, -20, 0} {
		taken = append(taken, must(d.Take(sampleJob(t, ourCluster, noon.AddDate(years, 0, 0)))).Name)
	}
	if got, want := namesOf(must(d.List())), append([]string{lost}, taken[2:]...); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if files := filesIn(d); len(files) != 5 || !slices.Contains(files, "mine.tar.gz") {
		t.Errorf("the directory holds %q", files)
	}
	if file, dir := must(os.Stat(d.Path(lost))).Mode().Perm(), must(os.Stat(d.Dir)).Mode().Perm(); file != 0o600 || dir != 0o700 {
		t.Errorf("the modes are %o and %o", file, dir)
	}
}

func TestAFailedBackupLeavesTheGoodOnesAndNoRemains(t *testing.T) {
	d := Directory{linux.Disk, t.TempDir()}
	job := sampleJob(t, ourCluster, noon)
	job.Keep = 1
	good := must(d.Take(job)).Name
	for want, spoil := range map[string]func(*Job){
		"etcd is down":           func(j *Job) { j.Snapshot = func(string) error { return errors.New("etcd is down") } },
		"would leave too little": func(j *Job) { j.SnapshotSize = 1 << 55 },
		"no such file":           func(j *Job) { j.Files = append(slices.Clone(j.Files), Source{"files/gone", d.Path("gone")}) },
		"it has no pki/ca.crt":   func(j *Job) { j.Files = nil },
	} {
		// As a power cut leaves it.
		check(t, os.MkdirAll(d.Path(unfinished+"/snapshot"), 0o700))
		bad := job
		spoil(&bad)
		_, err := d.Take(bad)
		wantError(t, err, want)
		if files := filesIn(d); !slices.Equal(files, []string{good}) {
			t.Errorf("after %q the directory holds %q", want, files)
		}
	}
}

func TestDue(t *testing.T) {
	for age, want := range map[time.Duration]bool{0: false, 59 * time.Minute: false, time.Hour: true, -time.Minute: false, -24 * time.Hour: true} {
		if got := (Entry{Created: noon}).Due(noon.Add(age), time.Hour); got != want {
			t.Errorf("at the age of %s: got %v", age, got)
		}
	}
}

func TestLatest(t *testing.T) {
	entry := func(name, cluster string, created, stored int) Entry {
		e := Entry{Name: name, Cluster: cluster, Created: noon.AddDate(0, 0, created)}
		if stored != 0 {
			e.stored = noon.AddDate(0, 0, stored)
		}
		return e
	}
	for want, lists := range map[string][2][]Entry{
		"taken last":       {{entry("by a fast clock", "a", 900, 0), entry("taken last", "a", 1, 0)}},
		"another node's":   {{entry("own", "a", 1, 0)}, {entry("another node's", "a", 2, 2)}},
		"needs no key":     {{entry("needs no key", "a", 1, 0)}, {entry("its copy", "a", 1, 2)}},
		"truly the newest": {nil, {entry("by a fast clock", "a", 900, 1), entry("truly the newest", "a", 2, 2)}},
	} {
		if got := must(Latest(lists[0], lists[1])).Name; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	_, err := Latest([]Entry{entry("empty", "b", 2, 0)}, []Entry{entry("precious", "a", 1, 1)})
	wantError(t, err, "precious, empty")
	_, err = Latest(nil, nil)
	wantError(t, err, "no backup")
}

func TestSpares(t *testing.T) {
	for _, tt := range []struct {
		name              string
		total, free, need float64
		want              bool
	}{
		{"plenty", 32, 20, 1, true},
		{"into the reserve", 32, 7, 1, false},
		{"a large disk, mostly full", 2000, 100, 1, true},
		{"a large backup on that disk", 2000, 100, 10, false},
		{"across the kubelet's threshold", 1000, 150.5, 1, false},
		{"a small disk, nearly full", 16, 1, 0.01, false},
	} {
		if got := (space{int64(tt.free * gibibyte), int64(tt.total * gibibyte)}).spares(int64(tt.need * gibibyte)); got != tt.want {
			t.Errorf("%s: got %v", tt.name, got)
		}
	}
}

func TestNamedFiles(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"encryption.yaml", "policy.yaml", "audit.log"} {
		check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	volume := func(name, path string) corev1.Volume {
		return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}}
	}
	got := NamedFiles(linux.Disk, corev1.PodSpec{
		Volumes: []corev1.Volume{volume("dir", dir), volume("file", dir+"/policy.yaml")},
		Containers: []corev1.Container{{
			VolumeMounts: []corev1.VolumeMount{{Name: "file", MountPath: "/in/audit"}, {Name: "dir", MountPath: "/in"}},
			Command: []string{
				"kube-apiserver", "--encryption-provider-config=/in/encryption.yaml", "--audit-policy-file=/in/audit",
				"--audit-log-path=/in/audit.log", "--data-dir=/in", "--not-mounted=" + dir + "/encryption.yaml",
			},
		}},
	})
	if want := []string{dir + "/encryption.yaml", dir + "/policy.yaml"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
