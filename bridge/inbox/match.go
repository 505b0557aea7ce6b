package inbox

import (
	"bytes"
	"context"
	"slices"

	"sluice/bridge/expr"
	"sluice/codec"
	"sluice/connectors"
	"sluice/store"
)

// matcher reads letters, and applies a query to them. It is not safe for
// concurrent use.
type matcher struct {
	*store.Skimmer
	key     string
	text    *caseless
	filter  *expr.Filter
	records []connectors.Record
}

// decode returns a letter's record and its parts, decoded. A wrapper that is JSON is
// there beside what it holds.
func (m *matcher) decode(ctx context.Context, l *store.Body, decoder *codec.Decoder) []connectors.Record {
	all := append(m.records[:0], l.Record)
	for _, p := range l.Parts {
		all = append(all, p.Record)
	}
	for i, r := range all {
		if r.Value, _ = decoder.Value(ctx, r.Value); bytes.Equal(r.Value, all[i].Value) || !expr.IsJSON(all[i].Value) {
			all[i] = r
		} else {
			all = append(all, r)
		}
	}
	m.records = all
	return all
}

// match returns an error if the expression failed on every record of the letter.
func (m *matcher) match(ctx context.Context, l *store.Body, k kin) (bool, error) {
	if m.key != "" && string(l.Record.Key) != m.key && !slices.ContainsFunc(l.Parts, func(p store.Part) bool { return string(p.Key) == m.key }) {
		return false, nil
	}
	records := m.decode(ctx, l, k.decoder)
	if m.text != nil && !m.text.in(l.Detail) && !m.text.inString(k.cause) && !slices.ContainsFunc(records, m.text.inRecord) {
		return false, nil
	}
	if m.filter == nil {
		return true, nil
	}
	detail := string(l.Detail)
	matched, err := m.filter.MatchLetter(&records[0], detail)
	for i := 1; i < len(records) && !matched; i++ {
		var partErr error
		if matched, partErr = m.filter.MatchLetter(&records[i], detail); partErr == nil {
			err = nil
		}
	}
	return matched, err
}
