package nodeapi

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/internal/api"
)

// role is what a certificate allows. An administrator has a viewer's rights, and a kubelet only the routes that are forKubelets.
type role int

const (
	nobody role = iota
	kubelet
	viewer
	administrator
)

func roleOf(r *http.Request) role {
	subject := r.TLS.PeerCertificates[0].Subject
	switch in := func(group string) bool { return slices.Contains(subject.Organization, group) }; {
	case in("system:nodes"):
		return kubelet
	case in(api.AdminGroup), in("system:masters"):
		return administrator
	case in(api.ViewerGroup):
		return viewer
	}
	return nobody
}

// refusal is an error with its HTTP status.
type refusal struct {
	code int
	error
}

func refuse(code int, format string, args ...any) error {
	return refusal{code, fmt.Errorf(format, args...)}
}

// route is one thing that can be asked.
type route struct {
	needs       role
	forKubelets bool
	// costly says that it takes much of a small machine. lasting says that it sets its own limits of time and size.
	costly, lasting bool
	answer          func(steady, *http.Request) error
}

func (s *Server) guard(to route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		w.Header().Set(api.NodeHeader, s.ownName())
		err := s.admit(ctx, to, r)
		if err == nil && !to.lasting {
			ctx, cancel = context.WithTimeout(ctx, queryTime)
			defer cancel()
			r.Body = http.MaxBytesReader(w, r.Body, largestBody)
		}
		if err == nil && r.ContentLength == 0 {
			// Otherwise it would end the request's context.
			_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
		}
		if err == nil {
			err = to.answer(steady{w, r.Body}, r.WithContext(ctx))
		}
		if err != nil {
			if codeOf(err) == http.StatusTooManyRequests {
				w.Header().Set("Retry-After", "1")
			}
			http.Error(steady{ResponseWriter: w}, api.Redact(err.Error()), codeOf(err))
		}
	}
}

func (s *Server) admit(ctx context.Context, to route, r *http.Request) error {
	has := roleOf(r)
	allowed := s.limits.of(has)
	switch meant := r.Header.Get(api.NodeHeader); {
	case !allowed.rate.Allow() || !take(ctx, allowed.all):
		return refuse(http.StatusTooManyRequests, "there are too many requests; try again")
	case has < to.needs && (has != kubelet || !to.forKubelets):
		s.record(r, "was refused "+r.Method+" "+r.Pattern[strings.IndexByte(r.Pattern, '/'):])
		groups := map[role]string{viewer: api.ViewerGroup + " or " + api.AdminGroup, administrator: api.AdminGroup}
		return refuse(http.StatusForbidden, "%.100q may not do this; it needs a user's certificate of the group %s", r.TLS.PeerCertificates[0].Subject.CommonName, groups[to.needs])
	case meant != "" && meant != s.ownName():
		return refuse(http.StatusMisdirectedRequest, "the machine at this address is %s", s.ownName())
	case !to.lasting && r.ContentLength > largestBody:
		return &http.MaxBytesError{Limit: largestBody}
	case to.costly && !take(ctx, allowed.costly):
		return refuse(http.StatusTooManyRequests, "the machine is busy with other requests; try again")
	}
	return nil
}

func codeOf(err error) int {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch refused, isRefusal := errors.AsType[refusal](err); {
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return http.StatusRequestTimeout
	case isRefusal:
		return refused.code
	case errors.Is(err, api.ErrTryAgain):
		return http.StatusTooManyRequests
	case errors.As(err, new(*api.Decision)):
		return http.StatusUnprocessableEntity
	case errors.Is(err, fs.ErrNotExist):
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}

func (r refusal) Unwrap() error { return r.error }

// record logs who has done something.
func (s *Server) record(r *http.Request, deed string) {
	subject := r.TLS.PeerCertificates[0].Subject
	s.Log.Infof("The user %.100q (groups %.200q) at %s %s.", subject.CommonName, strings.Join(subject.Organization, ", "), r.RemoteAddr, deed)
}
