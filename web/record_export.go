package web

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/csv"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"sluice/bridge/search"
	"sluice/codec"
	"sluice/recordjson"
)

// exportRecords searches again, with no limit unless one is given.
func (s *server) exportRecords(w http.ResponseWriter, r *http.Request) {
	a, err := s.recordsAt(r)
	f := fieldsOf(r)
	q, format := f.searchOf(a), cmp.Or(f.text("format"), "jsonl")
	mediaType, known := map[string]string{"jsonl": "application/jsonl", "csv": "text/csv; charset=utf-8"}[format]
	if !known {
		f.refuse("format must be jsonl or csv, not %.40q", format)
	}
	if err = cmp.Or(err, f.err); err != nil {
		s.fail(w, r, err)
		return
	}
	ctx, cancel := s.untilShutdown(r)
	defer cancel()
	file := &download{w: w, media: mediaType, name: a.Name + "." + format}
	out := bufio.NewWriterSize(file, 64<<10)
	write := jsonLines(out)
	if format == "csv" {
		write = s.csvRows(ctx, out, q)
	}
	// A file cannot say what was left out of it.
	q.EveryLane, q.Strict = true, true
	c, err := s.Search.Search(ctx, q, search.Observer{Hit: write})
	did(r, a.String(), c.Matched)
	if err == nil && !c.Complete() && c.Stop != search.StopLimit {
		err = context.Cause(ctx)
	}
	if err == nil {
		err = out.Flush()
	}
	s.finish(file, r, err)
}

func jsonLines(out *bufio.Writer) func(*search.Hit) error {
	return func(h *search.Hit) error {
		_, err := out.Write(append(recordjson.Append(out.AvailableBuffer(), h.Lane, &h.Record), '\n'))
		return err
	}
}

// csvRows writes decoded values, for reading. A byte order mark tells Excel that they are UTF-8.
func (s *server) csvRows(ctx context.Context, out *bufio.Writer, q search.Query) func(*search.Hit) error {
	_, _ = io.WriteString(out, "\uFEFFtime,lane,sequence,offset,key,value,value_format,headers\n") // It fits the buffer.
	rows := csv.NewWriter(out)                                                                     // It writes into that same buffer.
	decoder := s.Search.Decoder(q.From)
	return func(h *search.Hit) error {
		decoded := decoder.Decode(ctx, h.Value, q.Decode)
		value, format := string(decoded.Data), string(decoded.Format)
		if h.Value == nil {
			format = "tombstone"
		} else if decoded.Format == codec.Hex {
			value, format = base64.StdEncoding.EncodeToString(decoded.Data), "base64"
		}
		headers := make([]string, len(h.Headers))
		for i, header := range h.Headers {
			headers[i] = cellText([]byte(header.Key)) + "=" + cellText(header.Value)
		}
		row := []string{
			h.Arrived.UTC().Format(time.RFC3339Nano), h.Lane, h.Seq, strconv.FormatInt(h.Offset, 10),
			cellText(decoder.Key(ctx, h.Key)), value, format, strings.Join(headers, "\n"),
		}
		return rows.Write(convert(row, spreadsheetSafe))
	}
}

// cellText is text as it is, and other bytes in base64 after "base64:".
func cellText(b []byte) string {
	if codec.FormatOf(b) == codec.Hex {
		return "base64:" + base64.StdEncoding.EncodeToString(b)
	}
	return string(b)
}
