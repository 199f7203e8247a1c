package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// process is a running server.
type process struct {
	url string
	cmd *exec.Cmd
}

// command runs a program with the given settings and none of the caller's KURIER_ variables.
func command(ctx context.Context, settings []string, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "KURIER_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, settings...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

// startProcess waits for the line that says where the server is ready. Its warnings and errors are passed on.
func startProcess(ctx context.Context, settings []string, program string, args ...string) (*process, error) {
	cmd := command(ctx, settings, program, args...)
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ready := make(chan string, 1)
	go func() {
		defer close(ready)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			line := lines.Bytes()
			if _, url, found := bytes.Cut(line, []byte(" is ready at ")); found {
				ready <- string(url)
			} else if bytes.Contains(line, []byte(" error")) || bytes.Contains(line, []byte("level=ERROR")) || bytes.HasPrefix(line, []byte("panic")) {
				fmt.Fprintf(os.Stderr, "%s\n", line)
			}
		}
		_, _ = io.Copy(io.Discard, output)
	}()
	url, started := <-ready
	if !started {
		return nil, fmt.Errorf("%s did not start: %w", program, cmd.Wait())
	}
	return &process{url: url, cmd: cmd}, nil
}

func (p *process) stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It may have ended already.
	_ = p.cmd.Wait()
}

// memory returns a figure of /proc/PID/status in MiB, such as VmRSS or its peak, VmHWM. It is 0 without /proc.
func (p *process) memory(figure string) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, rest, _ := strings.Cut(string(status), figure+":")
	var kib int
	_, _ = fmt.Sscan(rest, &kib)
	return kib >> 10
}

// cpuTime returns the processor time that the process has used. It is 0 without /proc.
func (p *process) cpuTime() (used time.Duration) {
	const tick, userField, systemField = 10 * time.Millisecond, 13, 14
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	for i, field := range strings.Fields(string(stat)) {
		if ticks, err := strconv.Atoi(field); err == nil && (i == userField || i == systemField) {
			used += time.Duration(ticks) * tick
		}
	}
	return used
}
