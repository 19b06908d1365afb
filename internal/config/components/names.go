package components

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"kairos-kubeadm/internal/config/catalog"
	"kairos-kubeadm/internal/config/reading"
)

// release is the version that a program's names are looked up for.
type release struct {
	// series with a minor after it names a version. minor is 0 if the version is not known.
	series string
	minor  int
	// oldest is the first minor whose tables are whole.
	oldest int
}

func (c *checker) kubernetes() release {
	return release{"Kubernetes 1.", c.Version.Minor, catalog.Oldest()}
}

func (r release) name(minor int) string { return r.series + strconv.Itoa(minor) }

// look takes a minor beyond the table for the table's last.
func (r release) look(table catalog.Table, sort catalog.Sort, name string) catalog.Entry {
	return table.Look(sort, name, min(r.minor, table.Newest()))
}

var sortNames = map[catalog.Sort]string{
	catalog.Flag: "flag", catalog.Gate: "feature gate", catalog.Plugin: "admission plugin", catalog.Controller: "controller",
	catalog.API: "API version", catalog.CPUOption: "option", catalog.TopologyOption: "option",
}

// checkName reports a name that the program lacks. It returns what is known of one that it has.
func (p *program) checkName(s *setting, r release, table catalog.Table, sort catalog.Sort, name string) catalog.Entry {
	newest, entry := table.Newest(), r.look(table, sort, name)
	if p.inherits(s) {
		return entry
	}
	if r.minor > newest && !p.newer {
		p.newer = true
		p.Warn(s.at, fmt.Sprintf("flags and gates are known up to %s, and %s may have dropped some", r.name(newest), r.name(r.minor)),
			"check them against its release notes, or use a later kairos-kubeadm")
	}
	if entry.Has && !entry.Is("-"+p.binary) || r.minor < r.oldest && anyHas(table, sort, name, r) || p.Problems.Full() || p.Warnings.Full() && !p.certain(s) {
		return entry
	}
	near := nearest(name, table, sort, r)
	what, fix, certain := sortNames[sort]+" "+p.Quote(name), "remove it", p.certain(s)
	if near != "" {
		fix = "did you mean " + near + "?"
	}
	var message string
	switch {
	case entry.Has:
		message, fix = fmt.Sprintf("the %s is another program's", what), "remove it"
	case entry.Last > 0:
		message = fmt.Sprintf("the %s was dropped %s", what, droppedIn(table, sort, entry.Last, r))
		if near != "" {
			fix = "remove it; the nearest name that is left is " + near
		}
	case entry.Next > 0 && r.minor >= r.oldest:
		message, fix = fmt.Sprintf("the %s comes only with %s", what, r.name(entry.Next)), "remove it, or use a later image"
	case r.minor > newest || near == "" && r.minor < r.oldest:
		if near == "" {
			fix = "check its spelling"
		}
		p.warn(s, fmt.Sprintf("the %s is not known up to %s, and goes to %s unchecked", what, r.name(newest), p.title), fix)
		return catalog.Entry{}
	default:
		message = "there is no " + what
	}
	message += ", so " + p.title + " would exit"
	if p.binary == kubeletBinary && sort == catalog.Flag && certain && (near != "" || entry.Last > 0) {
		// A member's too, which then stays on its last good config. Nothing tries a kubelet's flags for an upgrade.
		p.Refuse(s.at, message, fix)
	} else {
		p.fail(certain, s.at, message, fix)
	}
	return catalog.Entry{}
}

// anyHas reports whether some supported minor has a name.
func anyHas(table catalog.Table, sort catalog.Sort, name string, r release) bool {
	latest := table.Look(sort, name, table.Newest())
	return latest.Has || latest.Last >= r.oldest
}

// droppedIn is exact if the minor after the last to have the name was asked, and shows all such names.
func droppedIn(table catalog.Table, sort catalog.Sort, last int, r release) string {
	if last+1 >= r.oldest || slices.Contains(table.Minors(), last+1) && sort != catalog.Gate {
		return "in " + r.name(last+1)
	}
	asked := table.Minors()
	next := asked[slices.Index(asked, last)+1]
	if sort == catalog.Gate {
		next = r.oldest
	}
	return "in " + r.name(next) + " or earlier"
}

// nearest also knows etcd's habit of dropping a prefix from a flag that has proved itself.
func nearest(name string, table catalog.Table, sort catalog.Sort, r release) string {
	minor := table.Newest()
	if r.minor >= r.oldest {
		minor = min(minor, r.minor)
	}
	var names []string
	for other, entry := range table.All(sort, minor) {
		if entry.Has && other != name {
			names = append(names, other)
		}
	}
	if plain := strings.TrimPrefix(name, "experimental-"); slices.Contains(names, plain) {
		return plain
	}
	return reading.Nearest(name, names)
}

// checkFlags checks each flag's name, and its value against its type. It returns those whose values can be judged.
func (p *program) checkFlags(flags []*setting, r release, table catalog.Table) *setting {
	sound := new(setting)
	for _, flag := range flags {
		entry := p.checkName(flag, r, table, catalog.Flag, flag.name)
		if strings.Contains(flag.text, "$(") {
			// The kubelet fills in a container's variables.
			p.partial = true
			continue
		}
		if wanted := misfit(flag.text, entry); wanted == "" {
			// The values of a list add up.
			if earlier := sound.key(flag.name); earlier != nil && (entry.Is("list") || flag.name == gatesFlag || separators[flag.name] != "") {
				flag = &setting{at: flag.at, name: flag.name, text: earlier.text + "," + flag.text, flag: true}
			}
			sound.set(flag)
		} else if message := p.title + " cannot read " + p.Quote(flag.text) + ", and would exit"; p.binary == kubeletBinary {
			p.Refuse(flag.at, message, "write "+wanted)
		} else {
			p.breaks(message, "write "+wanted, flag)
		}
	}
	return sound
}

// misfit reads a value as a command line does, which is stricter than YAML. It says what was wanted, or "".
func misfit(value string, flag catalog.Entry) (wanted string) {
	var err error
	switch {
	case flag.Is("bool"):
		wanted = "true or false"
		_, err = strconv.ParseBool(value)
	case flag.Is("int"):
		wanted = "a whole number"
		_, err = strconv.ParseInt(value, 0, 64)
	case flag.Is("number"):
		wanted = "a number"
		_, err = strconv.ParseFloat(value, 64)
	case flag.Is("duration"):
		wanted = "a duration with its unit, such as 30s or 5m"
		_, err = time.ParseDuration(value)
	}
	if err == nil {
		return ""
	}
	return wanted
}

// flagsOf reads extraArgs. Kubernetes's programs take _ for -.
func flagsOf(args *reading.Entry, underscores bool) (flags []*setting) {
	for _, arg := range args.All() {
		if flag := settingOf(arg); flag != nil {
			if flag.flag = true; underscores {
				flag.name = strings.ReplaceAll(flag.name, "_", "-")
			}
			flags = append(flags, flag)
		}
	}
	return flags
}
