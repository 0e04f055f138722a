package app

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestABadSettingIsRefusedByName(t *testing.T) {
	for want, change := range map[string]func(*Settings){
		"PLEDGER_STRIPE_WEBHOOK_SECRET":  func(s *Settings) { s.StripeWebhookSecret = []string{" ", ""} },
		`--roles: "ingests"`:             func(s *Settings) { s.Roles = []string{"ingests"} },
		"--roles is empty":               func(s *Settings) { s.Roles = nil },
		"set --api-token":                func(s *Settings) { s.ViewsAddr = ":0" },
		"--read-token needs":             func(s *Settings) { s.ReadToken = "hush" },
		"--read-token equals":            func(s *Settings) { s.ReadToken, s.APIToken = "hush", "hush\n" },
		"--ingest-addr":                  func(s *Settings) { s.IngestAddr = "8080" },
		"--brokers:":                     func(s *Settings) { s.Brokers = []string{"127.0.0.1"} },
		"--kafka-addr":                   func(s *Settings) { s.Brokers, s.KafkaAddr = []string{"127.0.0.1:1"}, "127.0.0.1:0" },
		"--topic-prefix":                 func(s *Settings) { s.TopicPrefix = "a b" },
		"--partitions":                   func(s *Settings) { s.Partitions = -1 },
		"need --brokers":                 func(s *Settings) { s.KafkaTLS = true },
		"--kafka-sasl-mechanism must be": func(s *Settings) { s.Brokers, s.KafkaSASLPassword = []string{"127.0.0.1:1"}, "hush" },
		`--test-mode: "true"`:            func(s *Settings) { s.TestMode = []string{"true"} },
	} {
		s := Defaults()
		s.StripeWebhookSecret = []string{"hush"}
		change(&s)
		_, err := Listen(s)
		if _, ok := errors.AsType[*SettingError](err); !ok || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
}

func TestSettingsAreTakenAsPeopleTypeThem(t *testing.T) {
	s := Defaults()
	s.Roles, s.TestMode, s.StripeWebhookSecret, s.ViewsAddr = []string{" Ingest", "VIEWS\r", ""}, []string{"Stripe "}, []string{"a", " b\r\n"}, " localhost:1"
	if err := s.check(); err != nil || !slices.Equal(s.Roles, []string{RoleIngest, RoleViews}) || !s.sandbox("stripe") || !slices.Equal(s.StripeWebhookSecret, []string{"a", "b"}) {
		t.Fatalf("%+v, %v", s, err)
	}
}
