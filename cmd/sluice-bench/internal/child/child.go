// Package child runs, measures and mistreats one process. It needs Linux.
package child

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// keptOutput bounds what is remembered of a process's output.
const keptOutput = 1 << 20

// Process is a started program. Whoever starts one must Kill or Stop it.
type Process struct {
	Started time.Time

	cmd    *exec.Cmd
	exited chan struct{}

	mu     sync.Mutex
	output []byte
}

// Start runs a program with exactly the environment given, so that no credential,
// proxy or collector setting of the caller's reaches it.
func Start(env []string, program string, args ...string) (*Process, error) {
	p := &Process{Started: time.Now(), cmd: exec.Command(program, args...), exited: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = append([]string{}, env...), p, p, diesWithParent()
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", program, err)
	}
	go func() {
		_ = p.cmd.Wait() // Err reads the status
		close(p.exited)
	}()
	return p, nil
}

// Write takes the process's output.
func (p *Process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.output = append(p.output, b...); len(p.output) > 2*keptOutput {
		p.output = bytes.Clone(p.output[len(p.output)-keptOutput:])
	}
	return len(b), nil
}

// Output is the latest of what the process wrote to standard output and error.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return string(p.output)
}

// Err is nil while the process runs, and then says how it ended.
func (p *Process) Err() error {
	select {
	case <-p.exited:
		output := p.Output()
		return fmt.Errorf("%s ended (%v):\n%s", p.cmd.Path, p.cmd.ProcessState, output[max(0, len(output)-4000):])
	default:
		return nil
	}
}

// Kill sends SIGKILL and waits. It does nothing to a process that has ended.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended
	<-p.exited
}

// Stop sends SIGTERM, and fails unless the process exits cleanly within the grace.
func (p *Process) Stop(grace time.Duration) error {
	defer p.Kill()
	if p.cmd.Process.Signal(syscall.SIGTERM) == nil {
		select {
		case <-p.exited:
		case <-time.After(grace):
			return fmt.Errorf("%s still ran %v after SIGTERM", p.cmd.Path, grace)
		}
	}
	if <-p.exited; !p.cmd.ProcessState.Success() {
		return p.Err()
	}
	return nil
}

// PeakMiB is the most resident memory that the program has had. Unlike maxrss, it
// starts afresh at exec, and so owes nothing to a large parent.
func (p *Process) PeakMiB() (float64, error) { return p.mebibytes("VmHWM") }

// ResidentMiB is the resident memory now.
func (p *Process) ResidentMiB() (float64, error) { return p.mebibytes("VmRSS") }

// OwnMiB is the part of that which no file backs, so the system cannot take it back.
func (p *Process) OwnMiB() (float64, error) { return p.mebibytes("RssAnon") }

// Frozen reports whether a signal has stopped the process.
func (p *Process) Frozen() bool {
	state, err := p.status("State")
	return err == nil && state == "T"
}

func (p *Process) mebibytes(name string) (float64, error) {
	text, err := p.status(name)
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseFloat(text, 64)
	return kib / 1024, err
}

func (p *Process) status(name string) (word string, err error) {
	status, err := p.proc("status")
	if err != nil {
		return "", err
	}
	_, rest, _ := strings.Cut(status, "\n"+name+":")
	if _, err := fmt.Sscan(rest, &word); err != nil {
		return "", fmt.Errorf("read %s: %w", name, err)
	}
	return word, nil
}

func (p *Process) proc(file string) (string, error) {
	if err := p.Err(); err != nil {
		return "", err
	}
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, file))
	return string(text), err
}
