package recordjson

import (
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"time"
	"unicode/utf8"

	"sluice/connectors"
)

// Append adds r's line to dst, with its place in the lane and no line end, and allocates
// only if dst must grow. The line holds no control character, so it is safe on a terminal.
func Append(dst []byte, lane string, r *connectors.Record) []byte {
	return appendRecord(append(dst, '{'), lane, r)
}

// AppendStored adds the line that a lake keeps, with its line end. It also has the
// record's number among those stored with it, and the address that the lane belongs to.
func AppendStored(dst []byte, n int, origin, lane string, r *connectors.Record) []byte {
	dst = strconv.AppendInt(append(dst, `{"n":`...), int64(n), 10)
	dst = append(appendName(dst, `,"origin`, origin), ',')
	return append(appendRecord(dst, lane, r), '\n')
}

// Dated reports whether RFC 3339 can write the time.
func Dated(t time.Time) bool {
	const first, last = -62167219200, 253402300799
	return first <= t.Unix() && t.Unix() <= last
}

func appendRecord(dst []byte, lane string, r *connectors.Record) []byte {
	dst = appendPair(dst, r.Key, r.Value)
	if len(r.Headers) > 0 {
		dst = append(dst, `,"headers":[`...)
		for _, h := range r.Headers {
			dst = append(appendPair(append(dst, '{'), []byte(h.Key), h.Value), "},"...)
		}
		dst[len(dst)-1] = ']'
	}
	switch {
	case r.Time.IsZero():
	case Dated(r.Time):
		dst = append(r.Time.UTC().AppendFormat(append(dst, `,"time":"`...), time.RFC3339Nano), '"')
	default:
		dst = strconv.AppendInt(append(dst, `,"time_ms":`...), r.Time.UnixMilli(), 10)
	}
	dst = appendName(appendName(dst, `,"lane`, lane), `,"seq`, r.Seq)
	return append(strconv.AppendInt(append(dst, `,"offset":`...), r.Offset, 10), '}')
}

func appendPair(dst, key, value []byte) []byte {
	return appendBytes(append(appendBytes(append(dst, `"key`...), key), `,"value`...), value)
}

// appendName leaves out a member whose text is empty.
func appendName(dst []byte, member, text string) []byte {
	if text == "" {
		return dst
	}
	return appendBytes(append(dst, member...), []byte(text))
}

// appendBytes ends the name of the member that dst has begun, and gives its value.
func appendBytes(dst, b []byte) []byte {
	if b == nil {
		return append(dst, `":null`...)
	}
	text, ok := appendString(append(dst, `":`...), b)
	if ok {
		return text
	}
	return append(base64.StdEncoding.AppendEncode(append(text[:len(dst)], `_base64":"`...), b), '"')
}

// plain marks the bytes that stand for themselves in a string.
var plain = func() (plain [256]bool) {
	for c := ' '; c <= '~'; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

// appendString adds b as a JSON string, and gives up if it is not UTF-8.
func appendString(dst, b []byte) (_ []byte, ok bool) {
	dst = append(dst, '"')
	for i := 0; i < len(b); i++ {
		switch c := b[i]; {
		case plain[c]:
			from := i
			for i+1 < len(b) && plain[b[i+1]] {
				i++
			}
			dst = append(dst, b[from:i+1]...)
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, `\n`...)
		default:
			r, size := utf8.DecodeRune(b[i:])
			if r == utf8.RuneError && size == 1 {
				return dst, false
			}
			if Unsafe(r) {
				dst = hex.AppendEncode(append(dst, `\u`...), []byte{byte(r >> 8), byte(r)})
			} else {
				dst = append(dst, b[i:i+size]...)
			}
			i += size - 1
		}
	}
	return append(dst, '"'), true
}
