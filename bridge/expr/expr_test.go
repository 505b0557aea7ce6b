package expr_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sluice/bridge/expr"
	"sluice/connectors"
)

const order = `{"order_id":"ord-000184467","customer":"c-20931","status":"paid","total":149.90,"currency":"EUR",` +
	`"items":[{"sku":"MUG-01","qty":2}],"n":9007199254740993,"event_id":"7f9c2ba4-e88f-11ee-a506-0242ac12"}`

func record(value string) *connectors.Record {
	return &connectors.Record{
		Key: []byte("c-20931"), Value: []byte(value), Time: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC),
		Headers: []connectors.Header{{Key: "trace-id", Value: []byte("a")}, {Key: "trace-id", Value: []byte("b")}, {Key: "none"}},
	}
}

// match gives the filter's answer, or its error, as text.
func match(t testing.TB, src string, r *connectors.Record) string {
	t.Helper()
	f, err := expr.CompileFilter(src)
	if err != nil {
		t.Fatalf("%s: %v", src, err)
	}
	ok, err := f.Match(r)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(ok)
}

func TestFilterAnswers(t *testing.T) {
	deep := strings.Repeat("[", 2_000_000) + strings.Repeat("]", 2_000_000)
	long := "[" + strings.Repeat("1,", 2000) + "1]"
	for _, c := range []struct{ src, value, want string }{
		{`value.total > 100`, order, "true"},
		{`value.total > 100`, `{"total":100}`, "false"},
		{`100.5 < value.total`, `{"total":101}`, "true"},
		{`value.total == 100`, `{"total":1e2}`, "true"},
		{`value.total in [1, 100]`, `{"total":100.0}`, "true"},
		{`100 < value.total`, `{"total":100.100000000000000000001}`, "true"},
		{`value.n == 9007199254740993 && value.n != 9007199254740992`, order, "true"},
		{`value.n == 9007199254740992`, `{"n":9007199254740993.0}`, "false"},
		{`value.n == 18446744073709551615u && value.n > 1`, `{"n":18446744073709551615}`, "true"},
		{`value.items.exists(i, i.sku == "MUG-01" && i.qty > 1)`, order, "true"},
		{`value.items[0] == {"qty": 2, "sku": "MUG-01"}`, order, "true"},
		{`value["a.b*"] == "é"`, ` {"a.b*" : "\u00e9"} `, "true"},
		{`value.a == 2 && size(value) == 1 && value.map(k, k) == ["a"]`, `{"a":1,"\u0061":2}`, "true"},
		{`value.id == 1`, `{"id":1,"type":"paid","by":{"id":2},"of":"id"}`, "true"},
		{`value.id == 2`, `{"id":1,"type":"paid","id" :2}`, "true"},
		{`value.a == 3 && value.b == 2`, `{"a":1,"b":2,"a":3}`, "true"},
		{`has(value.coupon) || value.?coupon.orValue("") != ""`, order, "false"},
		{`key.startsWith("c-") && headers["trace-id"] == "b" && headers.none == null`, "", "true"},
		{`headers.map(h, h) == ["none", "trace-id"]`, "", "true"},
		{`time > timestamp("2026-01-01T00:00:00Z") && time.getHours() == 12`, "", "true"},
		{`text.lowerAscii().contains("error")`, "ERROR: not JSON", "true"},
		{`value.coupon == "x"`, order, `the field "coupon" is missing`},
		{`headers.region == "eu"`, order, `the header "region" is missing`},
		{`value.total > 100`, `{"total":500,"rest":`, "the value is not JSON"},
		{`value.total > 100`, `{"total":500}{"total":1}`, "the value is not JSON"},
		{`has(value.total)`, `total=500`, "the value is not JSON"},
		{`value == null`, ``, "the value is not JSON"},
		{`size(value) > 0`, deep, "the value is not JSON"},
		{`value.total > 100`, `{"total":"500"}`, "a field is null or of the wrong type for its operator or function"},
		{`value.status`, order, "the filter gave string, not true or false"},
		{`value.all(a, value.all(b, a == b))`, long, "the expression takes more than 2000000 steps on this record"},
	} {
		if got := match(t, c.src, record(c.value)); got != c.want {
			t.Errorf("%s on %.40s: got %q, want %q", c.src, c.value, got, c.want)
		}
	}
}

func TestTombstone(t *testing.T) {
	for src, want := range map[string]string{
		`value == null && key == null && text == null`: "true",
		`has(value.total)`: "false",
		`value.total > 1`:  `the field "total" is missing: the record is a tombstone`,
	} {
		if got := match(t, src, &connectors.Record{}); got != want {
			t.Errorf("%s: got %q, want %q", src, got, want)
		}
	}
}

func TestErrorsHoldNoPayload(t *testing.T) {
	for _, src := range []string{
		`timestamp(value.s) > time`, `int(value.s) > 1`, `double(value.s) > 1.0`, `bool(value.s)`,
		`duration(value.s) > duration("1s")`, `key.matches(value.s)`, `time.getHours(value.s) > 1`,
	} {
		if got := match(t, src, record(`{"s":"(hunter2"}`)); strings.Contains(got, "hunter2") || len(got) < 10 {
			t.Errorf("%s: %q", src, got)
		}
	}
}

func TestCompileErrors(t *testing.T) {
	for src, want := range map[string]string{
		` `:                       "empty",
		`value.total >`:           "column 14: the expression ends too early",
		`value.`:                  "column 7: the expression ends too early",
		"value.a &&\n":            "the expression ends too early",
		`size(key`:                "column 9: the expression ends too early: a ) is missing",
		`value.a ? 1`:             "ends too early: a : is missing",
		`key == "abc`:             `column 8, at "\"abc": the string has no closing quote`,
		`key == "a\d"`:            "a backslash",
		`key == “a”`:              "straight quotes",
		`value.a == 1)`:           `column 13, at ")": this is not expected here`,
		`value.a AND value.b`:     "this is not expected here: write && for and, and || for or",
		`value.a & value.b`:       "write && for and",
		`size(key] > 1`:           "this is not expected here",
		`value.a = 1`:             "compare with ==",
		`value.a && total > 100`:  `column 12, at "total > 100": undeclared reference to 'total': the names are`,
		"value.a &&\n nope":       "line 2, column 2",
		`key.matches("(")`:        "column 13",
		`size(key)`:               "must give true or false",
		strings.Repeat("a", 5000): "the limit is 4096",
		strings.Repeat("(", 1000) + "true" + strings.Repeat(")", 1000): "recursion",
	} {
		if _, err := expr.CompileFilter(src); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.30s: got %v, want %q", src, err, want)
		}
	}
	for _, src := range []string{`"event_id"`, `has(value.id)`} {
		if _, err := expr.CompileKey(src); err == nil {
			t.Errorf("%s was taken as an id", src)
		}
	}
}

func key(t testing.TB, src string) *expr.Key {
	t.Helper()
	k, err := expr.CompileKey(src)
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func TestIDsAreEqualOnlyForEqualValues(t *testing.T) {
	k := key(t, "value.id")
	owner := map[string]int{}
	for group, spellings := range [][]string{
		{`1`, `1.0`, `10e-1`, `0.001E+3`}, {`"1"`, `"\u0031"`}, {`[1]`}, {`[[1]]`}, {`true`}, {`"true"`}, {`0`, `-0`, `0.0e9`},
		{`["a","b"]`}, {`["ab"]`}, {`["a",["b"]]`}, {`{"a":"b"}`}, {`{"a":1,"b":null}`, `{"b":null, "a":1.0}`},
		{`9007199254740992`}, {`9007199254740993`, `9007199254740993.0`}, {`18446744073709551615`},
		{`18446744073709551616`}, {`18446744073709551617`}, {`1e30`, `1000000000000000000000000000000`},
		{`1000000000000000000000000000001`}, {`0.1`}, {`0.10000000000000000001`}, {`1e400`}, {`1e401`}, {`1e-400`},
		{`1e99999999999`}, {`1e99999999998`}, {`"\ud800"`}, {`"\ud801"`}, {`"\ufffd"`}, {"\"\xff\""}, {"\"\xfe\""},
	} {
		ids := map[string]bool{}
		for _, spelling := range spellings {
			id, err := k.Append(nil, record(`{"id":`+spelling+`}`))
			if other, taken := owner[string(id)]; err != nil || taken && other != group {
				t.Errorf("%s: id %q is that of group %d (error %v)", spelling, id, other, err)
			}
			owner[string(id)], ids[string(id)] = group, true
		}
		if len(ids) != 1 {
			t.Errorf("%v have different ids", spellings)
		}
	}
}

func TestNumericIDsAgreeWithExactArithmetic(t *testing.T) {
	k := key(t, "value")
	numbers := rapid.StringMatching(`-?(0|[19][09]{0,22})(\.[019]{1,20})?(e-?[012]{1,2})?`)
	rapid.Check(t, func(t *rapid.T) {
		byValue, byID := map[string]string{}, map[string]string{}
		for _, n := range rapid.SliceOfN(numbers, 30, 30).Draw(t, "numbers") {
			exact, _ := new(big.Rat).SetString(n)
			raw, err := k.Append(nil, record(n))
			id, value := string(raw), exact.String()
			if err != nil || byValue[value] != "" && byValue[value] != id || byID[id] != "" && byID[id] != value {
				t.Fatalf("%s: id %q, error %v", n, id, err)
			}
			byValue[value], byID[id] = id, value
		}
	})
}

func TestBlankIDs(t *testing.T) {
	for _, c := range []struct{ src, value, want string }{
		{"value.id", `{}`, `the field "id" is missing`},
		{"value.id", `{"id":null}`, "the id is null"},
		{"value.id", `{"id":""}`, "the id is empty"},
		{"value.id", `{"id":{}}`, "the id is empty"},
		{"[key, value.id]", `{"id":null}`, "part 2 of the id is null"},
		{"value", strings.Repeat("[", 200) + "1" + strings.Repeat("]", 200), "the value is nested more than 100 deep"},
		{"string(value.id)", `{"id":18446744073709551617}`, "a field is null or of the wrong type for its operator or function"},
	} {
		got, err := key(t, c.src).Append([]byte("kept"), record(c.value))
		if err == nil || err.Error() != c.want || string(got) != "kept" {
			t.Errorf("%s on %.30s: got %q, %v; want %q", c.src, c.value, got, err, c.want)
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	k := key(t, "value.ids.map(i, i)")
	var wg sync.WaitGroup
	for g := range 4 {
		wg.Go(func() {
			for range 200 {
				id, err := k.Append(nil, record(fmt.Sprintf(`{"ids":[%d]}`, g)))
				if want := fmt.Sprintf("l\x01n\x01%d", g); err != nil || string(id) != want {
					t.Errorf("got %q, %v; want %q", id, err, want)
				}
			}
		})
	}
	wg.Wait()
}

// FuzzValue holds the reading of JSON to the standard library's.
func FuzzValue(f *testing.F) {
	f.Add([]byte(order))
	f.Add([]byte(`{"a":[1e3,-0.5,"\n",{"a":null}],"a" : true}`))
	k := key(f, "[1, {1: [value, type(value) == map && has(value.a) ? value.a : 0]}]")
	f.Fuzz(func(t *testing.T, doc []byte) {
		id, err := k.Append(nil, record(string(doc)))
		if !json.Valid(doc) {
			if err == nil {
				t.Fatal("broken JSON gave an id")
			}
			return
		}
		var parsed any
		decoder := json.NewDecoder(bytes.NewReader(doc))
		decoder.UseNumber()
		_ = decoder.Decode(&parsed)
		again, _ := json.Marshal(parsed)
		if len(doc) > 200 || bytes.ContainsRune(again, '\uFFFD') {
			return
		}
		if other, _ := k.Append(nil, record(string(again))); err != nil || !bytes.Equal(id, other) {
			t.Fatalf("%s gave %q (%v), and %s gave %q", doc, id, err, again, other)
		}
	})
}

func BenchmarkKey(b *testing.B) {
	k, r, dst := key(b, "value.event_id"), record(order), make([]byte, 0, 64)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := k.Append(dst, r); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkFilter(b *testing.B) {
	f, _ := expr.CompileFilter("value.total > 100")
	r := record(order)
	b.ReportAllocs()
	for b.Loop() {
		if ok, _ := f.Match(r); !ok {
			b.Fatal("no match")
		}
	}
}
