package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/tests/lab/command"
	"kairos-kubeadm/tests/lab/image"
)

var flagLiteral = regexp.MustCompile(`(?:"|--)([a-z][a-z0-9]*(?:-[a-z0-9]+)*)\b`)

// askEtcd tries flags on each etcd that a kubeadm runs, since its help is written by hand and leaves some out.
func askEtcd(ctx context.Context, all tables) error {
	for _, text := range domain.Distinct(slices.Sorted(maps.Values(all["kubeadm"].facts["image etcd"]))) {
		minor, _ := strconv.Atoi(text) // It has matched as digits.
		tag := fmt.Sprintf("3.%d.0", minor)
		fmt.Fprintln(os.Stderr, "Asking etcd", strings.TrimSuffix(tag, ".0"))
		program, err := image.Etcd(ctx, tag)
		if err != nil {
			return err
		}
		into := all.of("etcd", minor)
		words, err := wordsOfEtcd(ctx, filepath.Dir(program))
		if err != nil {
			return err
		}
		for _, name := range domain.Distinct(append(words, into.names("flag")...)) {
			if err := tryEtcdFlag(ctx, program, name, into); err != nil {
				return err
			}
		}
		help, err := say(ctx, program, "--help")
		if err != nil {
			return err
		}
		addHelpGates(help, into)
	}
	return nil
}

// wordsOfEtcd are all that could be a flag's name in the source of its command line. module is where it was built.
func wordsOfEtcd(ctx context.Context, module string) (words []string, err error) {
	dir, err := command.Go(ctx, module, "list", "-m", "-f", "{{.Dir}}", "go.etcd.io/etcd/server/v3")
	if err != nil {
		return nil, err
	}
	for _, file := range []string{"etcdmain/config.go", "etcdmain/help.go", "embed/config.go"} {
		source, err := os.ReadFile(filepath.Join(dir, file))
		if err != nil {
			return nil, err
		}
		for _, match := range flagLiteral.FindAllSubmatch(source, -1) {
			words = append(words, string(match[1]))
		}
	}
	return words, nil
}

// tryEtcdFlag learns a flag's type from the values that it takes. With --version etcd only parses its arguments.
func tryEtcdFlag(ctx context.Context, program, name string, into column) error {
	var takes []string
	for _, value := range []string{"x", "true", "7", "1.5", "7s"} {
		out, err := say(ctx, program, "--"+name+"="+value, "--version")
		switch {
		case err != nil:
			return err
		case strings.Contains(out, "flag provided but not defined"), name == "h", name == "help":
			return nil
		case strings.Contains(out, "etcd Version"):
			takes = append(takes, value)
		}
	}
	into.add("flag", name, map[string]string{"true": "bool", "7": "int", "7 1.5": "number", "7s": "duration"}[strings.Join(takes, " ")])
	return nil
}
