package throttle

import (
	"context"
	"io"

	"golang.org/x/time/rate"
)

// Reader gives at most perSecond bytes a second. Zero is no limit.
func Reader(ctx context.Context, from io.Reader, perSecond int64) io.Reader {
	if perSecond <= 0 {
		return from
	}
	// Small steps, so that a slow transfer never looks like a silent one.
	step := int(min(max(perSecond/10, 1), 1<<20))
	return slowReader{ctx, from, rate.NewLimiter(rate.Limit(perSecond), step)}
}

type slowReader struct {
	ctx     context.Context
	from    io.Reader
	limiter *rate.Limiter
}

func (s slowReader) Read(data []byte) (int, error) {
	count, err := s.from.Read(data[:min(len(data), s.limiter.Burst())])
	if interrupted := s.limiter.WaitN(s.ctx, count); interrupted != nil {
		return count, interrupted
	}
	return count, err
}
