package recordjson_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sluice/connectors"
	"sluice/connectors/connectortest"
	"sluice/recordjson"
)

func TestForm(t *testing.T) {
	r := connectors.Record{
		Value: []byte("{\"a\":\"<é>\x1b\u009b\"}\n"), Time: time.UnixMilli(1500), Offset: 7,
		Headers: []connectors.Header{{Key: "h", Value: []byte{0xff}}, {Key: ""}},
	}
	const want = `{"key":null,"value":"{\"a\":\"<é>\u001b\u009b\"}\n","headers":[{"key":"h","value_base64":"/w=="},{"key":"","value":null}],` +
		`"time":"1970-01-01T00:00:01.5Z","lane":"3","offset":7}`
	if got := string(recordjson.Append(nil, "3", &r)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func roundTrip(t interface{ Fatalf(string, ...any) }, r connectors.Record) {
	line := recordjson.Append(nil, "0", &r)
	if encoded, err := recordjson.Encode(nil, recordjson.NewLine("0", &r)); err != nil || string(encoded) != string(line) {
		t.Fatalf("%s is also written %s: %v", line, encoded, err)
	}
	scanned, _, err := recordjson.NewScanner(recordjson.AppendStored(nil, 0, "", "0", &r)).Next()
	if err != nil || connectortest.Show(scanned) != connectortest.Show(r) {
		t.Fatalf("%s: scanned %s, error %v", line, connectortest.Show(scanned), err)
	}
	got, err := recordjson.Parse(line)
	if err != nil || !got.Time.Equal(r.Time) || strings.ContainsFunc(string(line), recordjson.Unsafe) {
		t.Fatalf("%q: time %v, error %v", line, got.Time, err)
	}
	if got.Time = r.Time; !reflect.DeepEqual(got, r) {
		t.Fatalf("%s: got %#v, want %#v", line, got, r)
	}
}

func TestAnyRecordSurvives(t *testing.T) {
	text := rapid.Map(rapid.String(), func(s string) []byte { return append([]byte{}, s...) })
	data := rapid.OneOf(rapid.Just[[]byte](nil), text, rapid.SliceOfN(rapid.Byte(), 1, 20))
	rapid.Check(t, func(t *rapid.T) {
		r := connectors.Record{Key: data.Draw(t, "key"), Value: data.Draw(t, "value"), Time: time.UnixMilli(rapid.Int64().Draw(t, "time"))}
		for range rapid.IntRange(0, 3).Draw(t, "headers") {
			r.Headers = append(r.Headers, connectors.Header{Key: string(data.Draw(t, "name")), Value: data.Draw(t, "header")})
		}
		roundTrip(t, r)
	})
}

func TestTypedLines(t *testing.T) {
	r, err := recordjson.Parse([]byte(`{"key": 17, "value": {"n": 9007199254740993}}`))
	if err != nil || string(r.Key) != "17" || string(r.Value) != `{"n": 9007199254740993}` {
		t.Errorf("got %q, %q, %v", r.Key, r.Value, err)
	}
	for typed, want := range map[string]time.Time{`"2026-03-01 13:00:00.5+01:00"`: time.Date(2026, 3, 1, 12, 0, 0, 5e8, time.UTC), "null": {}} {
		if r, err := recordjson.Parse([]byte(`{"value":"a","time":` + typed + `}`)); err != nil || !r.Time.Equal(want) {
			t.Errorf("%s: got %v, %v", typed, r.Time, err)
		}
	}
	for line, want := range map[string]string{
		`{"order":1}`: `unknown field "order"`,
		`[`:           "starts a JSON list",
		`{"value":"a","time":"2026-03-01 12:00"}`: `"2026-03-01 12:00" is not a time with a zone`,
		`{"value":"a"`:                        "unexpected EOF",
		`{"value_base64":"!"}`:                `in "value_base64"`,
		`7`:                                   "an unexpected number",
		`{"key":"k"}`:                         `"value" is missing`,
		`{"value":"a"} {"value":"b"}`:         "more follows",
		`{"value":"a","value_base64":"YQ=="}`: "keep one",
		`{"value":"a","headers":{"h":"v"}}`:   "an unexpected object",
		`{"value":"a","headers":[{}]}`:        `header 1: "key" is missing`,
		"{\"value\":\"\xff\"}":                "not UTF-8",
	} {
		if _, err := recordjson.Parse([]byte(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"key":[1],"value_base64":"/w==","headers":[{"key":"h","value":null}],"time":"2026-03-01T12:00:00+01:00"}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		if r, err := recordjson.Parse(line); err == nil {
			roundTrip(t, r)
		}
	})
}
