package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"sluice/bridge/search"
	"sluice/codec"
	"sluice/connectors"
	"sluice/views"
)

// recordAt reads the record that a request names, or takes the message from its run.
func (s *server) recordAt(r *http.Request, f *fields) (connectors.Address, *search.Hit, error) {
	a, err := s.recordsAt(r)
	place := f.place()
	if err = cmp.Or(err, f.err); err != nil {
		return a, nil, err
	}
	if a.Kind.Traits().Log || isAPI(r) {
		hit, err := s.Search.Record(r.Context(), a, place)
		return a, &hit, err
	}
	if run := s.Search.Find(f.text("run"), runsKey(r, a)); run != nil {
		if hit := run.Message(place.Seq); hit != nil {
			return a, new(*hit), nil
		}
	}
	return a, nil, search.ErrExpired
}

// payload decodes a value as the request's view says.
func (s *server) payload(r *http.Request, at connectors.Address, value []byte) (views.Payload, error) {
	f := fieldsOf(r)
	as := f.decoding("view")
	p := views.Payload{Raw: value, As: as, Decoded: s.Search.Decoder(at).Decode(r.Context(), value, as)}
	if as == codec.Text {
		p.Format, p.Err = codec.Text, nil // Whoever asks for text gets what there is of it.
	}
	return p, f.err
}

func (s *server) recordPage(r *http.Request) (*views.Page, error) {
	f := fieldsOf(r)
	a, hit, err := s.recordAt(r, f)
	d := views.RecordData{Fleet: s.fleet(), Address: a, Place: f.place(), Self: views.StreamURL(a) + "/record?" + f.only("lane", "offset", "seq", "run").Encode()}
	if errors.Is(err, search.ErrExpired) {
		return views.Record(d), nil
	} else if err != nil {
		return nil, err
	}
	hit.Key, d.Hit, d.Place = s.Search.Decoder(a).Key(r.Context(), hit.Key), hit, hit.Place()
	d.Payload, err = s.payload(r, a, hit.Value)
	return views.Record(d), err
}

// recordDownload gives the value as it is stored, or with a view as that decodes it.
func (s *server) recordDownload(w http.ResponseWriter, r *http.Request) {
	f := fieldsOf(r)
	as := f.decoding("view")
	a, hit, err := s.recordAt(r, f)
	if err == nil && hit.Value == nil {
		err = notFound("the record is a tombstone, and has no payload")
	}
	if err != nil {
		s.fail(w, r, err)
		return
	}
	value, ending := hit.Value, "bin"
	if f.text("view") != "" {
		decoded := s.Search.Decoder(a).Decode(r.Context(), value, as)
		value, ending = decoded.Data, map[codec.Format]string{codec.JSON: "json", codec.Text: "txt", codec.Hex: "bin"}[decoded.Format]
	}
	did(r, a.String(), 1)
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s-%s-%s.%s"`, a.Name, hit.Lane, cmp.Or(hit.Seq, strconv.FormatInt(hit.Offset, 10)), ending))
	w.Header().Set("Content-Length", strconv.Itoa(len(value)))
	_, _ = w.Write(value)
}
