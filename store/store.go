// Package store keeps Sluice's state in SQLite or PostgreSQL.
package store

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/connectors"
)

// ErrNotFound means that no row has the name or id asked for.
var ErrNotFound = errors.New("not found")

// otherServer matches a URL, and PostgreSQL's keyword form. Either may hold a password,
// so neither is ever printed or taken for a file's name.
var otherServer = regexp.MustCompile(`(?i)^(postgres(ql)?:|[a-z\d+:]+://)|\b(host|dbname|password)=`)

// Store is one open database. It is safe for concurrent use, and a write that
// returns nil is on disk.
type Store struct {
	reads  *sqlx.DB
	writer *writer
	// pulse is the connection for a node's renewals and polls. Only a shared store has one.
	pulse *sqlx.DB

	// Limits may be changed before the first dead letter is stored.
	Limits Limits
}

// Open takes a postgres:// URL, or the path of an SQLite file, and brings the schema up
// to date. It creates a file readable by its owner only, and refuses one that another
// process has open.
func Open(ctx context.Context, database string) (*Store, error) { return open(ctx, database, false) }

// OpenBeside opens a database that exists, and that a server may be using, for a command
// that runs no bridge. It leaves the schema as it is, and refuses any but the present one.
func OpenBeside(ctx context.Context, database string) (*Store, error) {
	return open(ctx, database, true)
}

func open(ctx context.Context, database string, beside bool) (_ *Store, err error) {
	s := &Store{writer: &writer{}, Limits: DefaultLimits}
	var writes *sqlx.DB
	switch {
	case IsPostgres(database):
		writes, err = s.openPostgres(database)
		database = "on PostgreSQL"
	case otherServer.MatchString(database), database == "", database == ":memory:":
		return nil, errors.New("the database must be the path of an SQLite file, or a URL that starts with postgres://")
	default:
		writes, err = s.openSQLite(database, beside)
	}
	if err == nil {
		writes.SetMaxOpenConns(1)
		s.reads.SetMaxOpenConns(4)
		s.reads.SetMaxIdleConns(4)
		if err = s.writer.alone(ctx, func() error { return migrate(ctx, writes, s.writer.dialect, !beside) }); err != nil {
			err = errors.Join(err, s.Close())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open database %s: %w", database, err)
	}
	return s, nil
}

// Shared reports whether other nodes may be using the database.
func (s *Store) Shared() bool { return s.writer.shared }

// Close closes the database and lets another process open it.
func (s *Store) Close() error { return errors.Join(s.reads.Close(), s.writer.close()) }

// address is how an address is read: as its text, which may be empty.
type address connectors.Address

func (a *address) Scan(src any) error {
	text, _ := src.(string)
	return (*connectors.Address)(a).UnmarshalText([]byte(text))
}

// idList writes ids for an IN clause. They are numbers, so nothing can be injected,
// and no driver's limit on arguments applies.
func idList(ids []int64) string {
	list := []byte{'('}
	for _, id := range ids {
		list = append(strconv.AppendInt(list, id, 10), ',')
	}
	return string(append(list, "0)"...))
}

// numberRows is a list for VALUES, so that one statement does for many groups of letters.
type numberRows []string

func (r *numberRows) add(numbers ...int64) {
	*r = append(*r, "("+strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ",")+")")
}

// exec puts the rows in place of the statement's %s. With none, it does nothing.
func (r *numberRows) exec(tx *sqlx.Tx, statement string) (err error) {
	if len(*r) > 0 {
		_, err = tx.Exec(strings.Replace(statement, "%s", strings.Join(*r, ","), 1))
	}
	return err
}

// millis is how a time is stored: Unix milliseconds, with 0 for the zero time.
type millis int64

func toMillis(t time.Time) millis {
	if t.IsZero() {
		return 0
	}
	return millis(t.UnixMilli())
}

func (m millis) time() time.Time {
	if m == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(m))
}
