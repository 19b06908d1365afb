package lab

import (
	"context"
	"errors"
	"sync/atomic"
)

// power lasts for one boot, and takes the commands of that boot with it. The zero value is off.
type power struct{ boot atomic.Pointer[boot] }

type boot struct {
	context.Context
	end context.CancelFunc
}

func (p *power) on() bool { return p.boot.Load() != nil }

func (p *power) begin() {
	life, end := context.WithCancel(context.Background())
	p.boot.Store(&boot{life, end})
}

func (p *power) lose() {
	if b := p.boot.Swap(nil); b != nil {
		b.end()
	}
}

// during runs a command, whose context also ends with the boot.
func (p *power) during(ctx context.Context, run func(context.Context) (string, error)) (string, error) {
	b := p.boot.Load()
	if b == nil {
		return "", errors.New("it is off")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b, cancel)()
	return run(ctx)
}
