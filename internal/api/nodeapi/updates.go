package nodeapi

import (
	"fmt"
	"io"
	"net/http"
	"strconv"

	"kairos-kubeadm/internal/api"
)

func (s *Server) update(w steady, r *http.Request) error {
	file, err := s.Backend.OpenUpdate(r.PathValue("id"))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	send(w, r, file)
	return nil
}

func number(r *http.Request, name string) (int64, error) {
	value, err := strconv.ParseInt(r.URL.Query().Get(name), 10, 64)
	if err != nil || value < 0 {
		return 0, refuse(http.StatusBadRequest, "%s must be a number", name)
	}
	return value, nil
}

func (s *Server) announceUpdate(w steady, r *http.Request) error {
	return value(func(r *http.Request) (api.PushPlace, error) {
		size, err := number(r, "size")
		if err != nil {
			return api.PushPlace{}, err
		}
		start, err := io.ReadAll(io.LimitReader(r.Body, api.PushHeadSize))
		if err != nil {
			return api.PushPlace{}, refuse(http.StatusBadRequest, "the request cannot be read: %w", err)
		}
		return s.Backend.AnnounceUpdate(r.Context(), start, size)
	})(w, r)
}

// receiveUpdate needs no limit of its own: no more is read than the signed manifest says.
func (s *Server) receiveUpdate(w steady, r *http.Request) (err error) {
	place := api.PushPlace{ID: r.PathValue("id")}
	if place.Serial, err = number(r, "serial"); err != nil {
		return err
	} else if place.Offset, err = number(r, "offset"); err != nil {
		return err
	}
	s.record(r, fmt.Sprintf("pushes the update file %d, from byte %d", place.Serial, place.Offset))
	return s.Backend.ReceiveUpdate(place, w)
}
