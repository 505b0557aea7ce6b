package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/cel"
)

// ErrCost is the failure of an expression that passes its limit on one record.
var ErrCost = fmt.Errorf("the expression takes more than %d steps on this record", maxCost)

var (
	errNotJSON = errors.New("the value is not JSON")
	errTooDeep = fmt.Errorf("the value is nested more than %d deep", maxDepth)
)

// Error is a fault in an expression's text. Every compiling function returns one.
type Error struct {
	// Line and Column count from 1, in characters. Both are 0 if the fault has no place.
	Line, Column int
	text         string
}

// Error is one line, which names the place.
func (e *Error) Error() string { return e.text }

// refusal is an Error of the expression as a whole.
func refusal(format string, args ...any) error { return &Error{text: fmt.Sprintf(format, args...)} }

// compileError words the first of CEL's findings, which the rest mostly follow
// from, as one line.
func compileError(src string, issue *cel.Error) error {
	message, _, _ := strings.Cut(issue.Message, " (in container")
	message = strings.ReplaceAll(strings.TrimPrefix(message, "Syntax error: "), "\n", " ")
	if strings.HasPrefix(message, "undeclared reference") {
		message += `: the names are key, value, text, headers and time; a field is value.NAME, and a string needs quotes`
	}
	lines := strings.Split(src, "\n")
	line, column := issue.Location.Line(), issue.Location.Column()
	if line < 1 || line > len(lines) || column < 0 {
		return &Error{text: message}
	}
	place := fmt.Sprintf("column %d", column+1)
	if len(lines) > 1 {
		place = fmt.Sprintf("line %d, %s", line, place)
	}
	text := []rune(lines[line-1])
	rest := string(text[min(column, len(text)):])
	if rest != "" {
		place += fmt.Sprintf(", at %.20q", rest)
	}
	if parserJargon.MatchString(message) {
		message = misplaced(message, rest)
	}
	return &Error{line, column + 1, place + ": " + message}
}

var (
	parserJargon = regexp.MustCompile(`^(mismatched input|extraneous input|no viable alternative|token recognition error|missing .* at )`)
	wantedSign   = regexp.MustCompile(`(?:^missing|expecting) '(.)'`)
	closedString = regexp.MustCompile(`^("(\\.|[^"\\])*"|'(\\.|[^'\\])*')`)
	conjunction  = regexp.MustCompile(`(?i)^((and|or)\b|&[^&]|\|[^|])`)
)

// misplaced puts the parser's complaint into plain words. rest is its line from the fault on.
func misplaced(complaint, rest string) string {
	const early, unexpected = "the expression ends too early", "this is not expected here"
	unreadable := strings.HasPrefix(complaint, "token recognition")
	switch first, _ := utf8.DecodeRuneInString(rest); {
	case rest == "":
		if sign := wantedSign.FindStringSubmatch(complaint); sign != nil {
			return early + ": a " + sign[1] + " is missing"
		}
		return early
	case unreadable && closedString.MatchString(rest):
		return `a backslash in the string starts no known escape: double it, or write r"…"`
	case unreadable && (first == '"' || first == '\''):
		return "the string has no closing quote"
	case strings.ContainsRune("“”„‘’`", first):
		return unexpected + `: a string takes straight quotes, " or '`
	case first == '=':
		return unexpected + ": compare with =="
	case conjunction.MatchString(rest):
		return unexpected + ": write && for and, and || for or"
	}
	return unexpected
}

// runError words CEL's failure on one record in a short phrase.
func runError(err error, s *scope) error {
	message := err.Error()
	name, missing := strings.CutPrefix(message, "no such key: ")
	switch {
	case missing && s.missedHeader:
		return fmt.Errorf("the header %.60q is missing", name)
	case missing && s.record.Value == nil:
		return fmt.Errorf("the field %.60q is missing: the record is a tombstone", name)
	case missing:
		return fmt.Errorf("the field %.60q is missing", name)
	case strings.Contains(message, "cost limit"):
		return ErrCost
	case strings.HasPrefix(message, "no such overload"):
		return errors.New("a field is null or of the wrong type for its operator or function")
	case strings.HasPrefix(message, "unknown time zone"):
		return errors.New("unknown time zone")
	}
	// CEL quotes the text that it could not use, which is payload.
	if quote := strings.IndexAny(message, "\"`"); quote > 0 {
		message = strings.TrimRight(message[:quote], ": ")
	}
	return fmt.Errorf("%.120s", message)
}
