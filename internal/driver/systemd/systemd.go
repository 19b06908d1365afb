// Package systemd starts, stops and inspects units.
package systemd

import (
	"cmp"
	"context"
	"regexp"
	"strconv"
	"strings"
	"time"

	"kairos-kubeadm/internal/driver/crash"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/command"
)

// The units on a node.
const (
	Service = "kairos-kubeadm.service"
	Kubelet = "kubelet.service"
)

// Units are a machine's.
type Units struct{ Programs machine.Programs }

func (u Units) systemctl(ctx context.Context, args ...string) (string, error) {
	return u.Programs.Run(ctx, command.Command{Name: "systemctl", Args: args, Timeout: 3 * time.Minute})
}

func (u Units) do(ctx context.Context, args ...string) error {
	_, err := u.systemctl(ctx, args...)
	return err
}

// Start starts a unit that is not running, and waits for that.
func (u Units) Start(ctx context.Context, unit string) error { return u.do(ctx, "start", unit) }

// Restart starts a unit anew, and waits for that.
func (u Units) Restart(ctx context.Context, unit string) error { return u.do(ctx, "restart", unit) }

// Stop stops a unit, and waits for that.
func (u Units) Stop(ctx context.Context, unit string) error { return u.do(ctx, "stop", unit) }

// Reload makes systemd read its unit files again.
func (u Units) Reload(ctx context.Context) error { return u.do(ctx, "daemon-reload") }

// Reboot has systemd shut the machine down in order and start it again. It does not wait for that.
func (u Units) Reboot(ctx context.Context) error { return u.do(ctx, "reboot") }

// Unit is what systemd knows of a unit.
type Unit struct {
	// Wanted says that it runs, is starting, or waits in the queue to start.
	Wanted bool
	// PID is "0" while it has no main process.
	PID string
	// Restarts counts the times that systemd has started it again after it died.
	Restarts string
}

// Show inspects a unit. One that does not exist is not wanted.
func (u Units) Show(ctx context.Context, unit string) (Unit, error) {
	out, err := u.systemctl(ctx, "show", "--property=ActiveState,Job,MainPID,NRestarts", unit)
	if err != nil {
		return Unit{}, err
	}
	properties := map[string]string{}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		properties[key] = value
	}
	state := properties["ActiveState"]
	return Unit{
		Wanted:   properties["Job"] != "" || (state != "inactive" && state != "failed"),
		PID:      properties["MainPID"],
		Restarts: properties["NRestarts"],
	}, nil
}

// journalLine is "seconds.fraction host name[pid]: text".
var journalLine = regexp.MustCompile(`^(\d+)\.\d+ \S+ [^\s\[]+\[(\d+)\]: (.*)`)

// justEnded is how long a run's failure still counts beside a newer run, which in a loop of crashes has yet to meet it.
const justEnded = 20 * time.Second

// LastError is the journal line in which the unit's present run reports a failure, or "".
func (u Units) LastError(ctx context.Context, unit string) string {
	identifier := strings.TrimSuffix(unit, ".service")
	out, _ := u.Programs.Run(ctx, command.Command{Name: "journalctl", Args: []string{"-q", "-b", "-r", "-n", "400", "-o", "short-unix", "-t", identifier}})
	return lastError(out, time.Now())
}

func lastError(newestFirst string, now time.Time) string {
	var present string
	for line := range strings.Lines(newestFirst) {
		fields := journalLine.FindStringSubmatch(line)
		if fields == nil {
			continue
		}
		seconds, _ := strconv.ParseInt(fields[1], 10, 64)
		if present = cmp.Or(present, fields[2]); fields[2] != present && now.Sub(time.Unix(seconds, 0)) > justEnded {
			break
		}
		for _, sign := range []string{`"command failed"`, `"Failed to start ContainerManager"`, "Error: ", "error: ", "level=fatal", "containerd: ", "panic: "} {
			if i := strings.Index(fields[3], sign); i == 0 || (i > 0 && !strings.HasSuffix(sign, ": ")) {
				return crash.Plain(strings.TrimSpace(fields[3][i:]))
			}
		}
	}
	return ""
}

// environmentQuoting keeps a value whole inside double quotes, where "%" would start a specifier.
var environmentQuoting = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "%", "%%")

// EnvironmentDropIn is a drop-in that sets each NAME=value of env. It is empty for none.
func EnvironmentDropIn(env []string) string {
	if len(env) == 0 {
		return ""
	}
	lines := []string{"[Service]"}
	for _, assignment := range env {
		lines = append(lines, `Environment="`+environmentQuoting.Replace(assignment)+`"`)
	}
	return strings.Join(lines, "\n") + "\n"
}
