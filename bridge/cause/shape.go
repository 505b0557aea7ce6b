package cause

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"sluice/connectors"
)

// typeFields name an event's type, the likeliest first.
var typeFields = []string{"detail-type", "eventType", "event_type", "type", "eventName", "event_name", "event", "kind"}

// parse gives the zero result for what is not JSON from end to end.
func parse(doc []byte) gjson.Result {
	if !json.Valid(doc) {
		return gjson.Result{}
	}
	return gjson.ParseBytes(doc)
}

// Shape stands in for a pattern where a dead letter has no error: it is the payload's
// type if it names one, and otherwise the names of its fields. It looks inside SNS's
// wrapper.
func Shape(value []byte) string {
	doc := parse(value)
	if isNotification(doc) {
		value = []byte(doc.Get("Message").Str)
		doc = parse(value)
	}
	switch {
	case value == nil:
		return "a tombstone"
	case len(bytes.TrimSpace(value)) == 0:
		return "an empty payload"
	case doc.IsObject():
		return objectShape(doc)
	case doc.IsArray() && connectors.PointerShaped(value):
		return "a payload in S3"
	case doc.IsArray():
		return "a JSON list"
	case doc.Exists():
		return "a single JSON value"
	case !utf8.Valid(value) || bytes.IndexByte(value, 0) >= 0:
		return "a binary payload"
	}
	return "text that is not JSON"
}

func objectShape(doc gjson.Result) string {
	const maxNames = 64
	var (
		names []string
		kind  string
		rank  = len(typeFields)
	)
	doc.ForEach(func(name, value gjson.Result) bool {
		if i := slices.Index(typeFields[:rank], name.Str); i >= 0 && value.Str != "" {
			rank, kind = i, value.Str
		}
		names = append(names, name.Str)
		return len(names) < maxNames
	})
	if kind != "" {
		return typeFields[rank] + ": " + Pattern(kind)
	}
	for i, name := range names {
		names[i] = Pattern(name)
	}
	slices.Sort(names)
	return "{" + clip(strings.Join(slices.Compact(names), ", "), maxPattern) + "}"
}
