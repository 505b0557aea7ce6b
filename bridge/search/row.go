package search

import (
	"bytes"
	"context"
	"unicode/utf8"

	"sluice/codec"
	"sluice/connectors"
)

// A row has up to excerptBytes of its key and of its value, of which leadBytes come
// before a match that would otherwise be out of sight.
const (
	excerptBytes = 320
	leadBytes    = 32
)

// Row is as much of a hit as a list shows. Its Key is decoded and may be cut, and it has
// no Value and no Headers.
type Row struct {
	Hit
	// Bytes is the size of the value as it is stored.
	Bytes     int
	Tombstone bool
	// Decoded has no Data: the excerpt stands for it.
	Decoded codec.Decoded
	// Before, Match and After are consecutive parts of the decoded value. Skipped and Cut
	// say that more of it comes before and after them.
	Before, Match, After []byte
	Skipped, Cut         bool
	// Whole is kept for a queue's message, which cannot be read again.
	Whole *Hit
}

// Decoder reads the records of one address. It is worth keeping for many.
type Decoder struct {
	*codec.Decoder
	keys *codec.Decoder
}

// Decoder is safe for concurrent use.
func (s *Service) Decoder(from connectors.Address) Decoder {
	return Decoder{s.opts.Codec.For(from), s.opts.Codec.Keys(from)}
}

// Key is a key as searches see it.
func (d Decoder) Key(ctx context.Context, key []byte) []byte {
	key, _ = decodeKey(ctx, d.keys, key) // in an outage it is shown as it stands
	return key
}

// Row decodes a hit, and cuts it down to the place where the text matches. The row shares
// no memory with the hit.
func (s *Service) Row(ctx context.Context, from connectors.Address, h *Hit, w Where) Row {
	decoder := s.Decoder(from)
	row := Row{Hit: *h, Bytes: len(h.Value), Tombstone: h.Value == nil, Decoded: decoder.Decode(ctx, h.Value, w.Decode)}
	if !from.Kind.Traits().Log {
		row.Whole = new(h.Clone())
	}
	key, data := decoder.Key(ctx, h.Key), row.Decoded.Data
	row.Key, row.Value, row.Headers, row.Decoded.Data = bytes.Clone(key[:boundary(key, excerptBytes)]), nil, nil, nil
	var first, start, end int
	if w.Text != "" {
		start, end = newNeedle(w.Text).find(data)
		start, end = max(start, 0), max(end, 0)
	}
	if start > 2*leadBytes {
		first = boundary(data, start-leadBytes)
	}
	last := max(boundary(data, first+excerptBytes), start)
	end = min(end, last)
	row.Before, row.Match, row.After = bytes.Clone(data[first:start]), bytes.Clone(data[start:end]), bytes.Clone(data[end:last])
	row.Skipped, row.Cut = first > 0, last < len(data)
	return row
}

// boundary is n, or the nearest place before it that splits no character.
func boundary(b []byte, n int) int {
	if n >= len(b) {
		return len(b)
	}
	for least := max(n-utf8.UTFMax+1, 0); n > least && !utf8.RuneStart(b[n]); {
		n--
	}
	return n
}
