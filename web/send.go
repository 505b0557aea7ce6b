package web

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"

	"sluice/bridge/config"
	"sluice/bridge/send"
	"sluice/connectors"
	"sluice/views"
)

// destination is the address in the path, if records can be sent there.
func (s *server) destination(r *http.Request) (connectors.Address, error) {
	to, err := pathAddress(r)
	if err != nil {
		return to, err
	}
	if _, err = s.Config().Connections.ResolveDestination(to.String()); err != nil && !errors.Is(err, connectors.ErrReadOnly) {
		err = notFound("%v", err)
	}
	return to, err
}

func (s *server) sendPage(r *http.Request) (*views.Page, error) {
	f := fieldsOf(r)
	return s.sendPageWith(r, views.SendData{Result: send.Result{Sent: f.number("sent")}}, f.err)
}

func (s *server) sendPageWith(r *http.Request, d views.SendData, mistake error) (_ *views.Page, err error) {
	d.To, err = s.destination(r)
	if d.ReadOnly = errors.Is(err, connectors.ErrReadOnly); err != nil && !d.ReadOnly {
		return nil, err
	}
	d.Fleet, d.Bridges = s.fleet(), s.visible(r)
	return s.retype(r, mistake, &d.Form, func() *views.Page { return views.Send(d) })
}

// sent leads to a page that can be reloaded without sending again, unless something failed.
func (s *server) sent(r *http.Request, typed url.Values, result send.Result, err error) (string, error) {
	if err == nil && result.Refused == 0 {
		to, err := pathAddress(r)
		return views.SentURL(to, result.Sent), err
	}
	if err == nil {
		err = &Error{http.StatusUnprocessableEntity, CodeRefused, "the destination refused some of what was sent"}
	}
	_, err = s.sendPageWith(r, views.SendData{Form: views.Form{Values: typed}, Result: result}, err)
	return "", err
}

func (s *server) submitRecord(r *http.Request) (string, error) {
	f := fieldsOf(r)
	result, err := s.send(r, f, func() (*send.Parcel, error) {
		record := f.record()
		if f.Get("key_as") == views.SpellPlain && len(record.Key) == 0 {
			record.Key = nil
		}
		return send.One(record), f.err
	})
	return s.sent(r, f.Values, result, err)
}

func (s *server) submitFile(r *http.Request) (string, error) {
	const inMemory = 1 << 20
	if err := r.ParseMultipartForm(inMemory); err != nil {
		return s.sent(r, nil, send.Result{}, unreadable(err, "choose a file"))
	}
	defer func() { _ = r.MultipartForm.RemoveAll() }() // it is only a temporary file
	f := fieldsOf(r)
	file, _, err := r.FormFile("file")
	if err != nil {
		return s.sent(r, f.Values, send.Result{}, unreadable(err, "choose a file"))
	}
	defer file.Close()
	result, err := s.sendLines(r, f, file)
	return s.sent(r, f.Values, result, err)
}

// apiSend takes the body for the lines, whatever type it claims to have.
func (s *server) apiSend(r *http.Request) (send.Result, error) {
	return s.sendLines(r, &fields{Values: r.URL.Query()}, r.Body)
}

func (s *server) sendLines(r *http.Request, f *fields, file io.Reader) (send.Result, error) {
	lines := f.text("lines")
	if lines != views.LinesArePayloads && lines != views.LinesAreRecords {
		f.refuse("say what the lines are: payloads, or records as an export has them")
	}
	return s.send(r, f, func() (*send.Parcel, error) {
		records, err := send.Input{JSON: lines == views.LinesAreRecords, JSONValues: true}.File(file)
		if err != nil {
			err = unreadable(err, "nothing was sent")
		}
		return records, err
	})
}

// send reads the records only once the request is otherwise in order.
func (s *server) send(r *http.Request, f *fields, read func() (*send.Parcel, error)) (send.Result, error) {
	to, err := s.destination(r)
	if err = cmp.Or(err, f.err); err != nil {
		return send.Result{}, err
	}
	records, err := read()
	if err != nil {
		return send.Result{}, err
	}
	defer records.Close()
	typed := f.text("format")
	if !records.HasHeaders {
		typed = cmp.Or(typed, string(connectors.Raw))
	}
	format, err := config.ParseFormat(typed, to)
	if err != nil {
		return send.Result{}, invalid("the format %v", err)
	}
	result, err := records.Send(r.Context(), s.Directory, to, format)
	did(r, to.String(), result.Sent)
	return result, err
}
