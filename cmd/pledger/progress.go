package main

import (
	"cmp"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progressBar shows a command's stages on standard error: as a bar on a
// terminal, and as a line every few seconds in a log.
type progressBar struct {
	mu      sync.Mutex
	stage   string
	total   int64
	bar     *progressbar.ProgressBar
	printed time.Time
}

func (p *progressBar) show(stage string, done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if stage != p.stage || total != p.total {
		p.clear()
		p.stage, p.total, p.printed = stage, total, time.Time{}
		if term.IsTerminal(int(os.Stderr.Fd())) {
			p.bar = progressbar.NewOptions64(cmp.Or(total, -1), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(stage),
				progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish())
		}
	}
	switch {
	case p.bar != nil:
		_ = p.bar.Set64(done)
	case time.Since(p.printed) < 5*time.Second:
	case total == 0 && done > 0:
		p.printed = time.Now()
		fmt.Fprintf(os.Stderr, "%s: %d so far\n", stage, done)
	case total == 0:
		p.printed = time.Now()
		fmt.Fprintln(os.Stderr, stage)
	default:
		p.printed = time.Now()
		fmt.Fprintf(os.Stderr, "%s: %d%%\n", stage, 100*done/total)
	}
}

func (p *progressBar) finish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clear()
}

func (p *progressBar) clear() {
	if p.bar != nil {
		_ = p.bar.Finish()
		p.bar = nil
	}
}

// writerFunc is a writer that only looks at what passes.
type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) { f(p); return len(p), nil }
