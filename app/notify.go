package app

import (
	"encoding/base64"
	"net/url"
	"strconv"
	"strings"
	"time"

	"pledger/ledger"
	"pledger/notify"
	"pledger/views/changes"
	"pledger/views/export"
	"pledger/views/notices"
	"pledger/web"
)

// Notices says which notices go out, when, and where to.
type Notices struct {
	NotifyURL         string        `name:"notify-url" placeholder:"URL" help:"Where notices are POSTed. Without it they go to the notices topic only."`
	NotifySecret      string        `placeholder:"SECRET" help:"Signs notices as Standard Webhooks specifies: whsec_ and base64."`
	NotifyDelay       time.Duration `default:"10m" help:"How long a notice waits after receipt, in case a later event overtakes it."`
	NotifyLateDelay   time.Duration `default:"24h" help:"How long bad news waits instead, if it arrived more than an hour late."`
	NotifyMaxAge      time.Duration `default:"168h" help:"No notice goes out for a fact older than this."`
	NotifyFrom        string        `placeholder:"TIME" help:"No notice goes out for a fact before this date (UTC) or RFC 3339 time. By default, when this ledger was created."`
	NotifyConnections int           `default:"16" help:"How many notices may be in flight to --notify-url."`

	notifyFrom ledger.Time
	endpoint   *notify.Endpoint
}

const (
	secretPrefix = "whsec_"
	secretAdvice = `make one with: echo "whsec_$(openssl rand -base64 32)"`
)

// check never quotes the URL or the secret, since either can hold a credential.
func (n *Notices) check() error {
	trim(&n.NotifyURL, &n.NotifySecret, &n.NotifyFrom)
	switch {
	case n.NotifyDelay < 0:
		return badSetting("--notify-delay must not be negative, and is %s", n.NotifyDelay)
	case n.NotifyLateDelay < 0:
		return badSetting("--notify-late-delay must not be negative, and is %s", n.NotifyLateDelay)
	case n.NotifyMaxAge <= 0:
		return badSetting("--notify-max-age must be more than 0, and is %s", n.NotifyMaxAge)
	case n.NotifyConnections < 1 || n.NotifyConnections > 1024:
		return badSetting("--notify-connections must be from 1 to 1024, not %d", n.NotifyConnections)
	}
	if n.notifyFrom = 0; n.NotifyFrom != "" {
		from, _, err := web.ParsePeriod(n.NotifyFrom, time.UTC)
		if err != nil {
			return badSetting("--notify-from: %v", err)
		}
		n.notifyFrom = max(ledger.TimeOf(from), 1) // zero would be the default
	}
	return n.checkEndpoint()
}

func (n *Notices) checkEndpoint() error {
	encoded, prefixed := strings.CutPrefix(n.NotifySecret, secretPrefix)
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if n.NotifySecret != "" && (!prefixed || err != nil || len(key) == 0) {
		return badSetting("--notify-secret must be %s followed by base64; %s", secretPrefix, secretAdvice)
	}
	if n.endpoint = nil; n.NotifyURL == "" {
		return nil
	}
	target, err := url.Parse(n.NotifyURL)
	if err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https" || strings.Contains(target.RawQuery, " ") {
		return badSetting("--notify-url is not a URL like https://crm.example.org/pledger")
	}
	if port, err := strconv.ParseUint(target.Port(), 10, 16); target.Port() != "" && (err != nil || port == 0) {
		return badSetting("--notify-url has a port that is not from 1 to 65535")
	}
	if n.NotifySecret == "" {
		return badSetting("--notify-url needs --notify-secret, to sign the notices; %s", secretAdvice)
	}
	n.endpoint, err = notify.NewEndpoint(target, key, n.NotifyConnections)
	return err
}

// wireNotices runs the notifier, and lets the views role list and retry notices.
func (w *wiring) wireNotices() error {
	if !w.has(RoleNotifier) && !w.has(RoleViews) {
		return nil
	}
	policy := notify.Policy{Delay: w.NotifyDelay, LateDelay: w.NotifyLateDelay, MaxAge: w.NotifyMaxAge, From: w.notifyFrom, TestMode: w.TestMode}
	w.desk = notify.New(w.cluster, w.table, policy, w.endpoint, w.registry)
	w.background(w.desk.Follow)
	if w.has(RoleNotifier) {
		w.jobs = append(w.jobs, w.desk.Notify)
		if longest := max(w.NotifyDelay, w.NotifyLateDelay); longest >= w.NotifyMaxAge {
			w.log.Warn("notices that wait longer than --notify-max-age will never go out", "longest_delay", longest, "max_age", w.NotifyMaxAge)
		}
	}
	if w.has(RoleViews) {
		notices.Register(w.port, w.desk)
	}
	return nil
}

// wireFeeds serves what a CRM and finance read.
func (w *wiring) wireFeeds() error {
	if w.has(RoleViews) {
		changes.Register(w.port, w.cluster)
		export.Register(w.port, w.cluster, w.table)
	}
	return nil
}
