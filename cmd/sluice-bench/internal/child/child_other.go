//go:build !linux

package child

import (
	"errors"
	"syscall"
	"time"
)

func diesWithParent() *syscall.SysProcAttr { return nil }

// CPU needs Linux.
func (*Process) CPU() (time.Duration, error) { return 0, errors.ErrUnsupported }

// Freeze needs Linux.
func (*Process) Freeze(bool) error { return errors.ErrUnsupported }

// FillDisk needs Linux.
func (*Process) FillDisk(bool) error { return errors.ErrUnsupported }
