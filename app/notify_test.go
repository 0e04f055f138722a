package app

import (
	"strings"
	"testing"
)

func TestNoticeSettings(t *testing.T) {
	const url, secret = "https://crm:hush@crm.example.org/in?key=hush", "whsec_aHVzaCBodXNoIGh1c2ggaHVzaCBodXNoIQ=="
	for _, c := range []struct{ url, secret, from, fault string }{
		{url: " " + url + "\r\n", secret: secret + "\n", from: " 2026-01-31 "},
		{url: url, secret: strings.TrimRight(secret, "="), from: "2026-01-31T09:00:00+01:00"},
		{url: url, fault: "needs --notify-secret"},
		{url: url, secret: "aHVzaA==", fault: "--notify-secret must"},
		{url: url, secret: "whsec_hush!", fault: "--notify-secret must"},
		{url: url, secret: "whsec_", fault: "--notify-secret must"},
		{url: "crm.example.org/hush", secret: secret, fault: "--notify-url is not"},
		{url: "ftp://crm.example.org/hush", secret: secret, fault: "--notify-url is not"},
		{url: "https://crm:hush%zz@crm.example.org", secret: secret, fault: "--notify-url is not"},
		{url: "https:///hush", secret: secret, fault: "--notify-url is not"},
		{url: "https://crm.example.org:99999/hush", secret: secret, fault: "--notify-url has a port"},
		{from: "yesterday", fault: `--notify-from: "yesterday"`},
	} {
		s := Defaults()
		s.NotifyURL, s.NotifySecret, s.NotifyFrom = c.url, c.secret, c.from
		switch err := s.check(); {
		case c.fault == "" && (err != nil || s.endpoint == nil || s.notifyFrom == 0):
			t.Errorf("%+v: %v", c, err)
		case c.fault != "" && (err == nil || !strings.Contains(err.Error(), c.fault) || strings.Contains(err.Error(), "hush")):
			t.Errorf("%+v: %v", c, err)
		}
	}
}
