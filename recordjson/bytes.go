package recordjson

import (
	"errors"

	"github.com/go-json-experiment/json"
)

// Bytes is a field beside a record that loses nothing: a string if it is UTF-8, and
// otherwise {"base64": "…"}.
type Bytes []byte

type binaryField struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON writes no control character.
func (b Bytes) MarshalJSON() ([]byte, error) {
	text, binary := encode(b)
	if binary != nil {
		return json.Marshal(binaryField{binary})
	}
	return text, nil
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (b *Bytes) UnmarshalJSON(text []byte) error {
	switch text[0] {
	case '{':
		var field binaryField
		err := Decode(text, &field)
		*b = field.Base64
		return err
	case '"', 'n':
		*b = decode(text, nil)
		return nil
	}
	return errors.New("something other than a string")
}
