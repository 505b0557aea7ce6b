package web

import (
	"context"
	"fmt"
	"time"

	"sluice/bridge/search"
	"sluice/codec"
	"sluice/connectors"
	"sluice/store"
	"sluice/views"
)

// Hit is a record or a message, whole, with its place.
type Hit struct {
	store.Place
	Record
	// Arrived is when the system received it, in the form of Time.
	Arrived string `json:"arrived"`
	// Decoded is absent for a tombstone.
	Decoded *Decoded `json:"decoded,omitempty"`
	// Receives is a queue's count for the message, this time included.
	Receives int `json:"receives,omitempty"`
	// URL is the permanent link of a log's record.
	URL string `json:"url,omitempty"`
}

// Decoded is a value with its layers taken off.
type Decoded struct {
	// Steps are the layers, outermost first.
	Steps []codec.Step `json:"steps"`
	// Format is json, text, or hex for anything else.
	Format codec.Format `json:"format"`
	// Text is the JSON or the text, as a string so that no parser rounds its numbers.
	Text string `json:"text,omitempty"`
	// Problem says why decoding stopped.
	Problem string `json:"problem,omitempty"`
}

// RecordList is a page of a log.
type RecordList struct {
	// Records are newest first, unless the page was asked for from a start or with order=oldest.
	Records []Hit `json:"records"`
	// NextBefore is the "before" of the older page, and is absent at the oldest record.
	NextBefore search.Cursor `json:"next_before,omitempty"`
	// NextAfter is the "after" of the newer page, which AtNewest says is empty for now.
	NextAfter search.Cursor `json:"next_after"`
	AtNewest  bool          `json:"at_newest"`
	Lanes     []string      `json:"lanes"`
}

// SearchEvent is one line of a search's reply, and has one field. The last line has End.
type SearchEvent struct {
	Hit      *Hit             `json:"hit,omitempty"`
	Progress *search.Coverage `json:"progress,omitempty"`
	End      *SearchEnd       `json:"end,omitempty"`
}

// SearchEnd says what a search covered, and why it stopped.
type SearchEnd struct {
	search.Coverage
	Summary string `json:"summary"`
	Error   *Error `json:"error,omitempty"`
}

// QueueCounts are a queue's own estimates.
type QueueCounts struct {
	Visible  int64 `json:"visible"`
	InFlight int64 `json:"in_flight"`
	// MaxReceives is that of its redrive policy, and is absent without one.
	MaxReceives int `json:"max_receives,omitempty"`
}

// MessageList is what a look into a queue received.
type MessageList struct {
	Messages []Hit `json:"messages"`
}

// SaveSearchRequest names a search.
type SaveSearchRequest struct {
	Name string `json:"name"`
	// Query holds the parameters of a search, such as "text=refund&since=15m".
	Query string `json:"query"`
}

// ForgetSearchRequest names a saved search.
type ForgetSearchRequest struct {
	Name string `json:"name"`
}

// SavedSearch is a search under a name.
type SavedSearch struct {
	SaveSearchRequest
	Author string    `json:"author"`
	Time   time.Time `json:"time"`
}

// SavedSearchList is all those of an address, by name.
type SavedSearchList struct {
	SavedSearches []SavedSearch `json:"saved_searches"`
	NextAfter     string        `json:"next_after,omitempty"`
}

// newHit shares memory with h.
func (s *server) newHit(ctx context.Context, a connectors.Address, h *search.Hit, as codec.Format) Hit {
	hit := Hit{Place: h.Place(), Record: newRecord(h.Record), Arrived: h.Arrived.UTC().Format(time.RFC3339Nano), Receives: h.Receives}
	if a.Kind.Traits().Log {
		hit.URL = s.URL + views.RecordURL(a, hit.Place)
	}
	if h.Value == nil {
		return hit
	}
	decoded := s.Search.Decoder(a).Decode(ctx, h.Value, as)
	if hit.Decoded = (&Decoded{Steps: orEmpty(decoded.Steps), Format: decoded.Format}); decoded.Format != codec.Hex {
		hit.Decoded.Text = string(decoded.Data)
	}
	if decoded.Err != nil {
		hit.Decoded.Problem = decoded.Err.Error()
	}
	return hit
}

// maxDecoded bounds the text of a list, since each of its small values may unpack to a large one.
const maxDecoded = 64 << 20

func (s *server) newHits(ctx context.Context, a connectors.Address, hits []search.Hit, as codec.Format) []Hit {
	room := maxDecoded
	return convert(hits, func(h search.Hit) Hit {
		if room < 0 && h.Value != nil {
			hit := s.newHit(ctx, a, &h, codec.Hex)
			hit.Decoded.Problem = fmt.Sprintf("the list has passed its limit of %d MiB of decoded text: ask for fewer records", maxDecoded>>20)
			return hit
		}
		hit := s.newHit(ctx, a, &h, as)
		if hit.Decoded != nil {
			room -= len(hit.Decoded.Text)
		}
		return hit
	})
}

func newSavedSearch(s store.SavedSearch) SavedSearch {
	return SavedSearch{SaveSearchRequest{s.Name, s.Query}, s.Author, s.Time.UTC()}
}
