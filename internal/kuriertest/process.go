package kuriertest

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience is how long a test waits for something that should happen at once.
const Patience = time.Minute

const shownLines = 60

// Process is one run of the binary. Its test's end stops it, and prints its output if the test failed.
type Process struct {
	t       testing.TB
	command *exec.Cmd
	output  *output
	exited  chan struct{}
}

// Start runs a command, such as "user", "add", …, and does not wait for it. It sees no KURIER_
// variables but those of settings.
func Start(t testing.TB, settings Settings, stdin string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, command: exec.Command(Binary(t), args...), output: &output{}, exited: make(chan struct{})}
	p.command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "KURIER_") })
	for name, value := range settings {
		p.command.Env = append(p.command.Env, name+"="+value)
	}
	p.command.Stdin, p.command.Stdout, p.command.Stderr = strings.NewReader(stdin), p.output, p.output
	p.command.WaitDelay = time.Second // A child of the process may keep its output open.
	require.NoError(t, p.command.Start())
	go func() {
		defer close(p.exited)
		_ = p.command.Wait() // The exit code says it all.
	}()
	t.Cleanup(func() {
		p.Signal(syscall.SIGTERM)
		select {
		case <-p.exited:
		case <-time.After(Patience):
			t.Errorf("kurier %s ignored SIGTERM", args)
			p.Kill()
		}
		if t.Failed() {
			lines := strings.Split(p.Output(), "\n")
			t.Logf("last output of kurier %s:\n%s", args, strings.Join(lines[max(len(lines)-shownLines, 0):], "\n"))
		}
	})
	return p
}

// Run runs a command to its end, and returns its output and exit code.
func Run(t testing.TB, settings Settings, stdin string, args ...string) (output string, exitCode int) {
	t.Helper()
	p := Start(t, settings, stdin, args...)
	exitCode = p.Wait()
	return p.Output(), exitCode
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.command.Process.Pid }

// Output returns all that the process has written to standard output and standard error.
func (p *Process) Output() string { return p.output.String() }

// AwaitOutput waits until the output matches a regular expression, and returns the match's last
// group, or the whole match if it has none.
func (p *Process) AwaitOutput(pattern string) string {
	p.t.Helper()
	expression := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(Patience); ; time.Sleep(10 * time.Millisecond) {
		exited := p.hasExited()
		if match := expression.FindStringSubmatch(p.Output()); match != nil {
			return match[len(match)-1]
		}
		require.False(p.t, exited, "kurier ended without printing %q", pattern)
		require.True(p.t, time.Now().Before(deadline), "kurier has not printed %q", pattern)
	}
}

func (p *Process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.command.Process.Signal(signal) }

// Wait waits for the process to end, and returns its exit code, which is -1 after a fatal signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		require.FailNow(p.t, "kurier is still running")
	}
	return p.command.ProcessState.ExitCode()
}

// Stop sends SIGTERM, and requires a clean end.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	require.Zero(p.t, p.Wait(), "exit code after SIGTERM")
}

// Kill ends the process as `kill -9` does, and waits until it is gone.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
