package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"kairos-kubeadm/domain"
)

// component is a program of Kubernetes. With fault it logs every flag, the hidden ones too, and exits before it does anything.
type component struct{ name, fault string }

var components = []component{
	{"kube-apiserver", "--service-cluster-ip-range=x"},
	{"kube-controller-manager", "--controllers=x"},
	{"kube-scheduler", "--config=/nonexistent"},
	{"kubelet", "--kubeconfig=/nonexistent --cert-dir=/proc/nonexistent"},
}

// say returns all that a program prints, however it ends. For root it runs as nobody and without a network.
func say(ctx context.Context, path string, args ...string) (string, error) {
	program, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer program.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// By its descriptor, since the cache may be root's alone.
	cmd := exec.CommandContext(ctx, "/proc/self/fd/3", args...)
	cmd.Args[0], cmd.ExtraFiles, cmd.Dir, cmd.Env = filepath.Base(path), []*os.File{program}, "/", []string{}
	if os.Getuid() == 0 {
		const nobody = 65534
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}, Cloneflags: syscall.CLONE_NEWNET}
	}
	out, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		err = ctx.Err()
	}
	return string(out), err
}

var (
	helpFlag   = regexp.MustCompile(`(?m)^ {2,6}(?:-\w, )?--([\w-]+)( \S+|\[\S+)?`)
	loggedFlag = regexp.MustCompile(`FLAG: --([\w-]+)="(.*)"`)
	plugins    = regexp.MustCompile(`--enable-admission-plugins .*Comma-delimited list of admission plugins: ([\w, ]+)\.`)
	controller = regexp.MustCompile(`All controllers: (.*)`)

	// kinds are by the help's word for a type. A boolean has none, and any other is text to us.
	kinds = map[string]string{
		"": "bool", "duration": "duration", "float": "number", "float32": "number", "Level": "int",
		"int": "int", "int32": "int", "int64": "int", "uint": "int", "uint64": "int", "strings": "list", "stringArray": "list",
	}
)

// ask fills a component's column, and returns its help.
func (c component) ask(ctx context.Context, dir string, into column) (string, error) {
	program := filepath.Join(dir, c.name)
	help, errHelp := say(ctx, program, "--help")
	log, err := say(ctx, program, append(strings.Fields(c.fault), "--v=1")...)
	if err = errors.Join(err, errHelp); err != nil {
		return "", err
	}
	logged := loggedFlag.FindAllStringSubmatch(log, -1)
	if len(logged) < 20 {
		return "", fmt.Errorf("it has not logged its flags:\n%s", log)
	}
	for _, flag := range logged {
		// A hidden flag keeps the type that it had when it was last shown.
		name := strings.ReplaceAll(flag[1], "_", "-")
		into.add("flag", name, into.latest("flag", name))
	}
	for _, flag := range helpFlag.FindAllStringSubmatch(help, -1) {
		into.add("flag", strings.ReplaceAll(flag[1], "_", "-"), kinds[strings.TrimSpace(flag[2])])
	}
	switch c.name {
	case "kube-apiserver":
		err = addListed(help, plugins, "plugin", into)
	case "kube-controller-manager":
		err = askControllers(ctx, program, help, into)
	}
	return help, err
}

func addListed(help string, list *regexp.Regexp, sort string, into column) error {
	match := list.FindStringSubmatch(help)
	if match == nil {
		return fmt.Errorf("its help has no list of the sort %s", sort)
	}
	for name := range strings.SplitSeq(match[1], ",") {
		into.add(sort, strings.TrimSpace(name), "")
	}
	return nil
}

// askControllers also tries every earlier name, since the help leaves out those that have become aliases.
func askControllers(ctx context.Context, program, help string, into column) error {
	earlier := into.names("controller")
	refusal, err := say(ctx, program, "--controllers="+strings.Join(append(earlier, "x"), ","))
	if err != nil {
		return err
	}
	unknown := func(name string) bool {
		return strings.Contains(refusal, `"`+name+`" is not in the list`) || strings.Contains(refusal, `\"`+name+`\" is not in the list`)
	}
	if !unknown("x") {
		return fmt.Errorf("it has not refused an unknown controller:\n%s", refusal)
	}
	for _, name := range earlier {
		if !unknown(name) {
			into.add("controller", name, "")
		}
	}
	return addListed(help, controller, "controller", into)
}

var etcdImage = regexp.MustCompile(`/etcd:v?3\.(\d+)\.`)

// askKubeadm notes the minor of the etcd 3 that a release runs.
func askKubeadm(ctx context.Context, dir string, version domain.Version, into column) error {
	images, err := say(ctx, filepath.Join(dir, "kubeadm"), "config", "images", "list", "--kubernetes-version", version.String())
	match := etcdImage.FindStringSubmatch(images)
	if match == nil {
		return errors.Join(err, fmt.Errorf("kubeadm names no etcd:\n%s", images))
	}
	into.add("image", "etcd", match[1])
	return nil
}
