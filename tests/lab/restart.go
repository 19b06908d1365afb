package lab

import (
	"context"
	"fmt"
	"time"
)

// RestartByItself has a container boot again whenever it has shut itself down, whatever the scenario is doing then.
// After PowerCut and Shutdown it stays off. If such a boot fails, so does the next Wait.
func (n *Node) RestartByItself() error {
	c, ok := n.hardware.(*container)
	if !ok {
		return fmt.Errorf("%s is no container", n.Name)
	}
	l := n.lab
	l.watchers.Go(func() {
		for tick := time.Tick(100 * time.Millisecond); l.life.Err() == nil; <-tick {
			// A boot that has begun is finished, so that a lab which is kept has whole nodes.
			if err := c.restartIfEnded(context.WithoutCancel(l.life)); err != nil {
				l.Logf("%v", err)
				l.broken.Store(&err)
				return
			}
		}
	})
	return nil
}

func (c *container) restartIfEnded(ctx context.Context) error {
	c.switching.Lock()
	defer c.switching.Unlock()
	if !c.on() || exists(c.procRoot()) {
		return nil
	}
	c.lab.Logf("%s: has gone down by itself", c.Name)
	c.ended()
	if err := c.powerOff(ctx); err != nil {
		return fmt.Errorf("restart %s: %w", c.Name, err)
	}
	next, layers, err := c.prepare(ctx)
	if err != nil {
		return fmt.Errorf("restart %s: %w", c.Name, err)
	}
	return c.boot(ctx, next, layers)
}
