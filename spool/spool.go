// Package spool keeps an input in a temporary file, so that it can be checked whole before it is used.
package spool

import (
	"io"
	"math"
	"os"
)

// File is a copy of an input. It must be closed.
type File struct {
	file *os.File
	// named is set where an open file cannot be removed.
	named bool
}

// Check keeps what check reads of r. If check fails, nothing is kept.
func Check(r io.Reader, check func(io.Reader) error) (*File, error) {
	file, err := os.CreateTemp("", "sluice-spool-")
	if err != nil {
		return nil, err
	}
	// Without a name, it does not outlive a crash.
	f := &File{file: file, named: os.Remove(file.Name()) != nil}
	if err := check(io.TeeReader(r, file)); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Reader starts at the beginning.
func (f *File) Reader() io.Reader { return io.NewSectionReader(f.file, 0, math.MaxInt64) }

// Close removes the copy.
func (f *File) Close() {
	if _ = f.file.Close(); f.named { // nothing in it is wanted any more
		_ = os.Remove(f.file.Name())
	}
}
