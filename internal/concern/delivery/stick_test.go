package delivery

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/driver/stick"
	"kairos-kubeadm/internal/driver/updatefile"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/command"
)

// usb is a machine's port. The stick is a directory, which a mount moves to the mount point.
type usb struct {
	mounted, unformatted atomic.Bool
	mounts, plugs        atomic.Int64
	// halfway, if set, is the error for a read of a file's second half.
	halfway atomic.Pointer[func() error]
}

const usbDevice = "/dev/sdb1"

type onAStick map[string][]byte

func (b *box) plug(content onAStick) {
	check(errors.Join(b.disk.Remove("/stick"), b.disk.MakeDirs("/stick", 0o700), b.disk.Write(usbDevice, nil, 0o600), b.disk.MakeDirs(filepath.Dir(stick.Device), 0o700)))
	for name, data := range content {
		check(b.disk.Write("/stick/"+name, data, 0o600))
	}
	// The link's time may be too coarse to tell two insertions apart.
	device := fmt.Sprint(usbDevice, b.usb.plugs.Add(1))
	check(errors.Join(b.disk.Rename(usbDevice, device), os.Symlink(b.root+device, b.root+stick.Device)))
}

func (b *box) pull() { check(b.disk.Remove(stick.Device)) }

func (b *box) awaitStick(state api.StickState) api.DeliverySummary {
	b.t.Helper()
	now := b.await("the stick to be "+string(state), func(d api.DeliverySummary) bool { return d.Stick == state })
	if b.usb.mounted.Load() {
		b.t.Fatal("the stick is still mounted")
	}
	return now
}

type programs struct {
	machine.Programs
	box *box
}

func (p programs) Run(_ context.Context, c command.Command) (string, error) {
	if c.Name != "mount" || !slices.Equal(c.Args, []string{"-o", "ro,nosuid,nodev,noexec", stick.Device, stick.MountPoint}) {
		p.box.t.Errorf("it runs %s %v", c.Name, c.Args)
	} else if p.box.usb.unformatted.Load() {
		return "", errors.New("unknown filesystem type")
	}
	p.box.usb.mounts.Add(1)
	p.box.usb.mounted.Store(true)
	return "", errors.Join(p.box.disk.Remove(stick.MountPoint), p.box.disk.Rename("/stick", stick.MountPoint))
}

func (f files) Mounts() ([]string, error) {
	if f.box.usb.mounted.Load() {
		return []string{"/", stick.MountPoint}, nil
	}
	return []string{"/"}, nil
}

func (f files) Unmount(path string) error {
	defer f.box.usb.mounted.Store(false)
	return f.Rename(path, "/stick")
}

func (f files) Open(path string) (machine.File, error) {
	opened, err := f.Files.Open(path)
	if fault := f.box.usb.halfway.Load(); err == nil && fault != nil && strings.HasPrefix(path, stick.MountPoint) {
		return &faulty{File: opened, fault: *fault}, nil
	}
	return opened, err
}

type faulty struct {
	machine.File
	read  int
	fault func() error
}

func (f *faulty) Read(data []byte) (int, error) {
	if f.read > imageSize/2 {
		return 0, f.fault()
	}
	count, err := f.File.Read(data)
	f.read += count
	return count, err
}

func TestWhatIsTakenFromAStick(t *testing.T) {
	old, applied, good, newer := build(5).content, build(10).content, build(20), build(21)
	ships := buildAs(strangersKey, "ships", runtime.GOARCH, 30).content
	twin := []byte("\x00\x05\x16\x07Mac OS X")
	for name, tt := range map[string]struct {
		content onAStick
		held    int64
		reason  updatefile.Reason
		about   string
	}{
		"one file":                   {content: onAStick{"shops.update": good.content}, held: 20},
		"upper case":                 {content: onAStick{"SHOPS.UPDATE": good.content}, held: 20},
		"a browser's name":           {content: onAStick{"shops [neu] (1).Update": good.content}, held: 20},
		"the newest, whatever names": {content: onAStick{"a.update": good.content, "b.update": newer.content, "c.update": old}, held: 21},
		"from a Mac":                 {content: onAStick{"shops.update": good.content, "._shops.update": twin, ".Trashes/x.update": newer.content}, held: 20},
		"beside another fleet's":     {content: onAStick{"shops.update": good.content, "ships.update": ships}, held: 20},
		"beside rubbish":             {content: onAStick{"shops.update": good.content, "firmware.update": twin}, held: 20},
		"left in since it was used":  {content: onAStick{"shops.update": applied, "old.update": old, "ships.update": ships}},

		"the newest is damaged": {onAStick{"a.update": good.content, "b.update": newer.damaged().content}, 20, updatefile.Changed, `"b.update"`},
		"only a Mac's twin":     {onAStick{"._shops.update": twin}, 0, updatefile.NotAnUpdate, "no file at its top"},
		"in a folder":           {onAStick{"new.update/shops.update": good.content}, 0, updatefile.NotAnUpdate, "no file at its top"},
		"not ejected":           {onAStick{"shops.update": good.content[:imageSize/2]}, 0, updatefile.CutShort, "eject"},
		"with more at its end":  {onAStick{"shops.update": append(slices.Clone(good.content), 0)}, 0, updatefile.Changed, "when it was signed"},
		"older":                 {onAStick{"shops.update": old}, 0, updatefile.Older, "up to 10"},
		"another fleet's":       {onAStick{"shops.update": buildAs(fleetKey, "ships", runtime.GOARCH, 20).content}, 0, updatefile.OtherFleet, `"ships"`},
		"another processor's":   {onAStick{"shops.update": buildAs(fleetKey, "shops", "s390x", 20).content}, 0, updatefile.OtherArchitecture, "s390x"},
		"a name stays text":     {onAStick{"\x1b[2J%s\n.update": twin}, 0, updatefile.NotAnUpdate, `"\x1b[2J%s\n.update"`},

		"the last file hides no wrong key": {
			onAStick{"last.update": applied, "next.update": buildAs(strangersKey, "shops", runtime.GOARCH, 20).content}, 0, updatefile.UnknownKey, `"next.update"`,
		},
		"the last file hides no empty copy": {onAStick{"last.update": applied, "next.update": nil}, 0, updatefile.CutShort, `"next.update"`},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBox(t, "till")
				b.ask(updatefile.Demand{Closed: 10})
				b.plug(tt.content)
				now := b.start().awaitStick(api.StickDone)
				if want := slices.DeleteFunc([]int64{tt.held}, func(serial int64) bool { return serial == 0 }); !slices.Equal(now.Held, want) || len(b.stored()) != len(want) {
					t.Errorf("it holds %v in %v, and should hold %v", now.Held, b.stored(), want)
				}
				if tt.reason != "" {
					b.awaitProblem(api.ByStick, api.Reason(tt.reason), tt.about)
				} else if len(now.Problems) > 0 {
					t.Errorf("it complains: %v", now.Problems)
				}
				b.letPass(2 * time.Minute)
				if mounts := b.usb.mounts.Load(); mounts != 1 {
					t.Errorf("the stick was read %d times", mounts)
				}
			})
		})
	}
}

// letPass is for simulated time.
func (b *box) letPass(span time.Duration) {
	end := time.Now().Add(span)
	b.awaitFor(2*span, "the time to pass", func(api.DeliverySummary) bool { return time.Now().After(end) })
}

func TestARefusalOnlyDegradesAndGoesWithTheStick(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBox(t, "till").start()
		b.plug(onAStick{"shops.update": build(20).damaged().content})
		b.awaitStick(api.StickDone)
		if status := b.status.Load(); status.Conditions.Of(api.Delivery).Reason != FileRefused || status.Health != api.Degraded || len(status.Concerns) > 0 {
			t.Errorf("the status is %+v", status)
		}
		b.pull()
		b.awaitOnly()
	})
}

func TestAStickThatIsPulledInTheMiddleLeavesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, f := newBox(t, "till").start(), build(20)
		b.usb.halfway.Store(new(func() error { b.pull(); return syscall.EIO }))
		b.plug(onAStick{"shops.update": f.content})
		b.await("the stick to come and go", func(d api.DeliverySummary) bool { return b.usb.mounts.Load() == 1 && d.Stick == "" })
		b.awaitOnly()
		b.awaitStick("")

		b.usb.halfway.Store(nil)
		b.plug(onAStick{"shops.update": f.content})
		b.awaitOnly(f)
	})
}

func TestAStickIsTriedAgainUnlessItsFileIsAtFault(t *testing.T) {
	for name, tt := range map[string]struct {
		spoil  func(*box)
		reason api.Reason
		words  string
	}{
		"a bad contact":  {func(b *box) { b.usb.halfway.Store(new(func() error { return syscall.EIO })) }, TransferFailed, "input/output error"},
		"no file system": {func(b *box) { b.usb.unformatted.Store(true) }, TransferFailed, "FAT32"},
		"a full disk":    {func(b *box) { b.free.Store(1 << 30) }, NoRoom, "free some space"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, f := newBox(t, "till"), build(21)
				tt.spoil(b)
				b.plug(onAStick{"a.update": build(20).content, "b.update": f.content})
				if b.start().awaitProblem(api.ByStick, tt.reason, tt.words); len(b.stored()) > 0 {
					t.Errorf("it has stored %v", b.stored())
				}
				b.usb.halfway.Store(nil)
				b.usb.unformatted.Store(false)
				b.free.Store(1 << 40)
				b.awaitOnly(f)
			})
		})
	}
}

func TestAFileStaysForAsLongAsItIsOfUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, files := newBox(t, "till").start(), []file{build(20), build(21), build(22)}
		bring := func(f file) {
			b.plug(onAStick{"shops.update": f.content})
			b.awaitStick(api.StickDone)
			b.pull()
			b.awaitStick("")
		}
		bring(files[0])
		b.ask(updatefile.Demand{Closed: 19, InUse: files[0].ID})
		bring(files[1])
		b.awaitOnly(files[1], files[0])
		bring(files[2])
		b.reboot()
		b.awaitOnly(files[2], files[0])
		b.ask(updatefile.Demand{Closed: 20})
		b.awaitOnly(files[2])

		b.stop()
		b.settings.Keys = []string{strangersKey.Public().(fmt.Stringer).String()}
		b.start().awaitOnly()
	})
}

func TestADiscardedFileComesAgainFromTheStick(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, f := newBox(t, "till").start(), build(20)
		b.plug(onAStick{"shops.update": f.content})
		b.awaitStick(api.StickDone)
		check(Discard(b.node(), f.Ref))
		b.await("a second read", func(api.DeliverySummary) bool { return b.usb.mounts.Load() == 2 })
		b.awaitOnly(f)
	})
}
