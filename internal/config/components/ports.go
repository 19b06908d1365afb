package components

import (
	"fmt"
	"strconv"
	"strings"
)

// listener is a port of the machine that a program opens. by is nil for its default.
type listener struct {
	*program
	port float64
	by   *setting
}

func (p *program) listens(port float64, by *setting) {
	if port != 0 {
		p.listeners = append(p.listeners, listener{p, port, by})
	}
}

// checkListeners only warns, since two programs may each have an address of their own.
func (c *checker) checkListeners() {
	taken := map[float64]listener{}
	for _, l := range c.listeners {
		if other, found := taken[l.port]; found && other.title != l.title {
			l.warn(c.own(l.by, other.by), fmt.Sprintf("%s and %s both have the port %v, and the one that starts last would not work", other.title, l.title, l.port), "give each its own")
		}
		taken[l.port] = l
	}
}

// portsOf are those in a list of URLs or addresses, or else the default.
func portsOf(urls *setting, fallback float64) (ports []float64) {
	for _, word := range urls.words() {
		if port, err := strconv.Atoi(word[strings.LastIndex(word, ":")+1:]); err == nil {
			ports = append(ports, float64(port))
		}
	}
	if len(ports) == 0 {
		return []float64{fallback}
	}
	return ports
}
