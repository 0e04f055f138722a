// Package app holds pledger's settings, and wires and supervises its roles.
package app

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"pledger/processor"
	"pledger/topics"
)

// The roles that a process can run.
const (
	RoleIngest     = "ingest"
	RoleProcessor  = "processor"
	RoleViews      = "views"
	RoleReconciler = "reconciler"
	RoleNotifier   = "notifier"
)

var allRoles = []string{RoleIngest, RoleProcessor, RoleViews, RoleReconciler, RoleNotifier}

// Settings are the flags of `serve`. The tags are kong's.
type Settings struct {
	Roles []string `default:"ingest,processor,views,reconciler,notifier" help:"The roles that this process runs."`

	Ports          `embed:"" group:"Ports"`
	Storage        `embed:"" group:"Storage"`
	Providers      `embed:"" group:"Providers"`
	Reconciliation `embed:"" group:"Reconciliation"`
	Notices        `embed:"" group:"Notices"`

	// Log, Version and Rules are set by the program that embeds the service.
	Log     *slog.Logger     `kong:"-"`
	Version string           `kong:"-"`
	Rules   *processor.Rules `kong:"-"`
}

// Ports says where the service listens, and who may read.
type Ports struct {
	IngestAddr string `default:"127.0.0.1:8080" help:"Address for webhooks and health: the one port to publish."`
	ViewsAddr  string `default:"127.0.0.1:8081" help:"Address for the API, the console, metrics and health."`
	KafkaAddr  string `placeholder:"HOST:PORT" help:"Opens the embedded broker to Kafka clients, on loopback only."`
	APIToken   string `placeholder:"TOKEN" help:"Bearer token for the views port. Required unless that is on loopback."`
	ReadToken  string `placeholder:"TOKEN" help:"Token for the console and the documents only: no raw bodies, ledger export or commands."`
}

// Storage says where the ledger is.
type Storage struct {
	DataDir        string        `default:"./pledger-data" help:"Folder for the embedded broker's log and all local caches."`
	Brokers        []string      `placeholder:"HOST:PORT" help:"Kafka bootstrap servers. Without them the broker is embedded."`
	TopicPrefix    string        `default:"pledger" help:"Prefix of every topic and group."`
	Partitions     int           `placeholder:"N" help:"Partitions of new topics: 1 on the embedded broker and 12 on Kafka, unless set."`
	SessionTimeout time.Duration `default:"10s" help:"How long a consumer group waits for a silent process before it moves its work."`
	CompactBytes   int64         `hidden:"" help:"Growth of a partition at which the embedded broker compacts it."`

	KafkaTLS           bool   `name:"kafka-tls" help:"Connect to Kafka over TLS. Any of the three files implies it."`
	KafkaCAFile        string `name:"kafka-ca-file" placeholder:"PEM" help:"Roots for the brokers' certificates, in place of the system's."`
	KafkaCertFile      string `placeholder:"PEM" help:"Client certificate for Kafka."`
	KafkaKeyFile       string `placeholder:"PEM" help:"The client certificate's key."`
	KafkaSASLMechanism string `name:"kafka-sasl-mechanism" placeholder:"NAME" help:"PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512."`
	KafkaSASLUser      string `name:"kafka-sasl-user" placeholder:"USER" help:"SASL user name."`
	KafkaSASLPassword  string `name:"kafka-sasl-password" placeholder:"SECRET" help:"SASL password."`
}

// Defaults returns the settings of `serve` with no flag and no environment.
func Defaults() Settings {
	var s Settings
	if err := kong.ApplyDefaults(&s); err != nil {
		panic(err) // a tag in this package is wrong
	}
	return s
}

// SettingError is a setting that cannot work. Its message names the flag.
type SettingError struct{ message string }

func (e *SettingError) Error() string { return e.message }

func badSetting(format string, args ...any) error { return &SettingError{fmt.Sprintf(format, args...)} }

func (s *Settings) has(role string) bool { return slices.Contains(s.Roles, role) }

// check tidies the settings as people type them, and refuses bad ones.
func (s *Settings) check() (err error) {
	if s.Roles, err = choices("--roles", s.Roles, allRoles); err != nil {
		return err
	}
	if len(s.Roles) == 0 {
		return badSetting("--roles is empty; name any of %s", strings.Join(allRoles, ", "))
	}
	for _, check := range []func() error{s.Ports.check, s.Storage.check, s.Providers.check, s.checkReconciliation, s.Notices.check} {
		if err := check(); err != nil {
			return err
		}
	}
	if s.KafkaAddr != "" && len(s.Brokers) > 0 {
		return badSetting("--kafka-addr opens the embedded broker, and --brokers replaces that; set only one")
	}
	return nil
}

func (p *Ports) check() error {
	trim(&p.IngestAddr, &p.ViewsAddr, &p.KafkaAddr, &p.APIToken, &p.ReadToken)
	if _, _, err := net.SplitHostPort(p.IngestAddr); err != nil {
		return badSetting("--ingest-addr %q is not HOST:PORT", p.IngestAddr)
	}
	host, _, err := net.SplitHostPort(p.ViewsAddr)
	switch {
	case err != nil:
		return badSetting("--views-addr %q is not HOST:PORT", p.ViewsAddr)
	case p.APIToken == "" && !isLoopback(host):
		return badSetting("--views-addr %s is not loopback and would show donors' details to anyone; set --api-token (PLEDGER_API_TOKEN)", p.ViewsAddr)
	case p.ReadToken != "" && p.APIToken == "":
		return badSetting("--read-token needs --api-token beside it, to guard what the read token does not open")
	case p.ReadToken != "" && p.ReadToken == p.APIToken:
		return badSetting("--read-token equals --api-token, and so would open everything; choose another")
	}
	return nil
}

var topicPrefix = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$`)

func (s *Storage) check() error {
	trim(&s.DataDir, &s.TopicPrefix, &s.KafkaCAFile, &s.KafkaCertFile, &s.KafkaKeyFile, &s.KafkaSASLMechanism, &s.KafkaSASLUser, &s.KafkaSASLPassword)
	s.Brokers, s.KafkaSASLMechanism = tidy(s.Brokers), strings.ToUpper(s.KafkaSASLMechanism)
	for _, broker := range s.Brokers {
		if _, _, err := net.SplitHostPort(broker); err != nil || strings.Contains(broker, "/") {
			return badSetting("--brokers: %q is not HOST:PORT", broker)
		}
	}
	usesSASL := s.sasl() != topics.SASL{}
	s.KafkaTLS = s.KafkaTLS || s.KafkaCAFile+s.KafkaCertFile+s.KafkaKeyFile != ""
	switch {
	case s.DataDir == "":
		return badSetting("--data-dir is empty; name a folder")
	case !topicPrefix.MatchString(s.TopicPrefix):
		return badSetting("--topic-prefix %q must be up to 200 letters, digits, dots, dashes and underscores", s.TopicPrefix)
	case s.Partitions < 0 || s.Partitions > 1024:
		return badSetting("--partitions must be from 1 to 1024, not %d", s.Partitions)
	case s.SessionTimeout < time.Second:
		return badSetting("--session-timeout must be 1s or more, not %s", s.SessionTimeout)
	case len(s.Brokers) == 0 && (usesSASL || s.KafkaTLS):
		return badSetting("the --kafka-tls and --kafka-sasl-* settings need --brokers")
	case usesSASL && !s.sasl().Supported():
		return badSetting("--kafka-sasl-mechanism must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, not %q", s.KafkaSASLMechanism)
	case usesSASL && (s.KafkaSASLUser == "" || s.KafkaSASLPassword == ""):
		return badSetting("SASL needs both --kafka-sasl-user and --kafka-sasl-password")
	}
	return nil
}

func (s *Storage) sasl() topics.SASL {
	return topics.SASL{Mechanism: s.KafkaSASLMechanism, User: s.KafkaSASLUser, Password: s.KafkaSASLPassword}
}

func (s *Storage) tls() (*tls.Config, error) {
	if !s.KafkaTLS {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.KafkaCAFile != "" {
		pem, err := os.ReadFile(s.KafkaCAFile)
		if err != nil {
			return nil, badSetting("--kafka-ca-file: %v", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, badSetting("--kafka-ca-file: %s holds no PEM certificate", s.KafkaCAFile)
		}
	}
	if s.KafkaCertFile != "" || s.KafkaKeyFile != "" {
		pair, err := tls.LoadX509KeyPair(s.KafkaCertFile, s.KafkaKeyFile)
		if err != nil {
			return nil, badSetting("--kafka-cert-file and --kafka-key-file: %v", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (s *Storage) cacheDir() string { return filepath.Join(s.DataDir, "cache") }

func trim(values ...*string) {
	for _, v := range values {
		*v = strings.TrimSpace(*v)
	}
}

// tidy drops the spaces around a list's items, and the empty ones.
func tidy(list []string) (tidied []string) {
	for _, item := range list {
		if item = strings.TrimSpace(item); item != "" {
			tidied = append(tidied, item)
		}
	}
	return tidied
}

// choices tidies a list whose items must be among the allowed ones.
func choices(flag string, list, allowed []string) ([]string, error) {
	list = tidy(list)
	for i, item := range list {
		if list[i] = strings.ToLower(item); !slices.Contains(allowed, list[i]) {
			return nil, badSetting("%s: %q is not one of %s", flag, item, strings.Join(allowed, ", "))
		}
	}
	return list, nil
}
