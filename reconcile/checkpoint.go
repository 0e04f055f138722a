package reconcile

import (
	"time"

	"pledger/ledger"
	"pledger/provider"
)

// longestPause is how long runs may lapse before the next must be a full pass:
// providers list events for about 30 days.
const longestPause = 25 * 24 * time.Hour

// checkpoint is how far reconciliation has come with one provider.
type checkpoint struct {
	// Scope names the events topic and the credentials that it is true of.
	Scope  string                 `json:"scope"`
	Stages map[string]*stageState `json:"stages"`
	// Pass is the full pass under way, if there is one.
	Pass     *pass       `json:"pass"`
	NextPass ledger.Time `json:"next_pass"`
	// Started and Finished are those of the last run that got to its end, by
	// our clock. What the ledger received since then has yet to be read back.
	Started  ledger.Time `json:"started"`
	Finished ledger.Time `json:"finished"`
	// Began is Started by the provider's clock.
	Began ledger.Time `json:"began"`
	// Turn is the last of the unfinished objects that was looked up.
	Turn string `json:"turn"`
	// Retry holds the objects that could not be read.
	Retry []provider.Object `json:"retry"`
}

type pass struct {
	Calls int `json:"calls"`
}

// stageState has its times by the provider's clock.
type stageState struct {
	// Since is when the last finished read began, or zero if all is to be read.
	Since ledger.Time `json:"since"`
	// Position is where a read of everything stopped that began at Began.
	Position string      `json:"position,omitempty"`
	Began    ledger.Time `json:"began,omitempty"`
}

func (c *checkpoint) stage(name string) *stageState {
	if c.Stages[name] == nil {
		c.Stages[name] = new(stageState)
	}
	return c.Stages[name]
}

// passDue reports whether a run should begin a full pass.
func (c *checkpoint) passDue(now time.Time) bool {
	return c.Pass == nil && (!now.Before(c.NextPass.Std()) || now.Sub(c.Started.Std()) > longestPause)
}

// finish notes that a stage has read what followed since, up to now. The later
// stages must read that span again if they have passed it: an object that
// nothing tied to a gift at the time was left out.
func (c *checkpoint) finish(stages []provider.Stage, since, now ledger.Time) {
	*c.stage(stages[0].Name) = stageState{Since: now}
	for _, later := range stages[1:] {
		state := c.stage(later.Name)
		if state.Since = min(state.Since, since); since < state.Began {
			*state = stageState{}
		}
	}
}

func standard(t ledger.Time) time.Time {
	if t == 0 {
		return time.Time{}
	}
	return t.Std()
}
