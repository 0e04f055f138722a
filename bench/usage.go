package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// usage is what some processes used, their children included.
type usage struct {
	cpu  float64 // seconds, user and system
	peak float64 // resident bytes
}

// add extends u by a later span of the same processes.
func (u *usage) add(later usage) { u.cpu, u.peak = u.cpu+later.cpu, max(u.peak, later.peak) }

// meter measures processes from now until the function it returns is called.
func meter(pids ...int) func() (usage, error) {
	for _, pid := range pids {
		// Restarts the kernel's record of the peak. Where that is refused, the
		// peak is that of the process's whole life, which is never lower.
		_ = os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0)
	}
	before, firstErr := usageOf(pids)
	return func() (usage, error) {
		if firstErr != nil {
			return usage{}, firstErr
		}
		after, err := usageOf(pids)
		return usage{cpu: after.cpu - before.cpu, peak: after.peak}, err
	}
}

// waitForPeak waits for a process to succeed, and returns its peak memory as
// last seen. The figure that the kernel reports at exit cannot be used: it
// includes the memory that this program had when it forked.
func (p *process) waitForPeak() (peak float64, err error) {
	for pause := 2 * time.Millisecond; ; pause = min(pause*3/2, 100*time.Millisecond) {
		select {
		case <-p.exited:
			return peak, p.explain(p.err)
		case <-time.After(pause):
			used, _ := usageOf([]int{p.pid()})
			peak = max(peak, used.peak)
		}
	}
}

func usageOf(pids []int) (total usage, err error) {
	for _, pid := range pids {
		proc, cpu, err := cpuOf(pid)
		if err != nil {
			return usage{}, err
		}
		status, err := proc.NewStatus()
		if err != nil {
			return usage{}, err
		}
		total.cpu += cpu
		total.peak += float64(status.VmHWM)
		// PostgreSQL's workers share their buffers, so each counts for its
		// share. One that has just ended shows in its parent's CPU time.
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
		for _, field := range strings.Fields(string(children)) {
			child, _ := strconv.Atoi(field)
			if proc, cpu, err := cpuOf(child); err == nil {
				memory, _ := proc.ProcSMapsRollup()
				total.cpu += cpu
				total.peak += float64(memory.Pss)
			}
		}
	}
	return total, nil
}

// cpuOf returns the CPU seconds of a process and of its children that have ended.
func cpuOf(pid int) (procfs.Proc, float64, error) {
	const ticksPerSecond = 100
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return proc, 0, err
	}
	stat, err := proc.Stat()
	return proc, stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/ticksPerSecond, err
}
