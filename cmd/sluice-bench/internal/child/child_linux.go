package child

import (
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// CPU is the user and system time used so far. The process's clock has it to the
// nanosecond, where /proc rounds it to 10 ms.
func (p *Process) CPU() (time.Duration, error) {
	if err := p.Err(); err != nil {
		return 0, err
	}
	const scheduled = 2 // as in clock_getcpuclockid
	var used unix.Timespec
	err := unix.ClockGettime(^int32(p.cmd.Process.Pid)<<3|scheduled, &used)
	return time.Duration(used.Nano()), err
}

// Freeze sends SIGSTOP, or SIGCONT if frozen is false.
func (p *Process) Freeze(frozen bool) error {
	if frozen {
		return p.cmd.Process.Signal(syscall.SIGSTOP)
	}
	return p.cmd.Process.Signal(syscall.SIGCONT)
}

// FillDisk makes every write to a file fail, or work again if full is false.
func (p *Process) FillDisk(full bool) error {
	if err := p.Err(); err != nil {
		return err
	}
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &limit); err != nil {
		return fmt.Errorf("read the limit on file size: %w", err)
	}
	if full {
		limit.Cur = 0
	}
	if err := unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, &limit, nil); err != nil {
		return fmt.Errorf("set the limit on file size: %w", err)
	}
	return nil
}
